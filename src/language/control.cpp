// Loops, which are unrolled, and branches.
#include "language/evaluator.h"
#include "mind/cond.h"
#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/model.h"
#include "support/format.h"

namespace mind::language {
namespace {

constexpr int64_t most_rounds = 1 << 16;

/// A number beside a tensor in the other branch takes its shape and type.
Value in_the_likeness(const Value& value, const Value& other) {
  if (!value.is_number() || !(other.as<Tensor>() || other.is_number())) return value;
  return {zeros_like(convert<Tensor>(other)) + convert<Operand>(value)};
}

/// `0`, `-1.5`, `{ 0 }`.
bool is_a_literal_number(const Expression& expression) {
  if (const Block* block = std::get_if<Block>(&expression.form))
    return block->statements.size() == 1 && is_a_literal_number(block->statements[0]);
  if (const Call* call = std::get_if<Call>(&expression.form))
    return call->is_operator && call->name == "neg" && is_a_literal_number(call->arguments[0]);
  return std::holds_alternative<Literal>(expression.form);
}

Tensor either(const Tensor& predicate, const Tensor& then, const Tensor& otherwise) {
  return cond(predicate, [&] { return then; }, [&] { return otherwise; });
}

}  // namespace

std::vector<Evaluator::Local> Evaluator::rounds_of(const For& loop) {
  std::vector<Local> rounds;
  const Name* name = std::get_if<Name>(&loop.items->form);
  if (name != nullptr && name->meaning == Name::Meaning::parameters && !loop.stop) {
    for (const size_t item : trainable_parameters()) rounds.push_back({{}, item});
    return rounds;
  }
  const Versions first = versions_of([&] { return evaluate(*loop.items); });
  const Value stop = loop.stop ? evaluate(*loop.stop) : Value();
  if (first.latest.as<Unknown>() || !stop.is_known()) return {{{{Unknown()}}}};
  if (loop.stop) {
    const Dim start = convert<int64_t>(first.latest), count = Dim(convert<int64_t>(stop)) - start;
    if (count.value() > most_rounds)
      support::fail<LimitError>("a loop is unrolled, and may have {} rounds", most_rounds);
    for (int64_t i = 0; i < count.value(); ++i) rounds.push_back({{{start + i}}});
    return rounds;
  }
  const List* written = std::get_if<List>(&loop.items->form);
  const Items items = convert<Items>(first.latest), on_entry = convert<Items>(first.on_entry.value_or(first.latest));
  for (size_t i = 0; i < items->size(); ++i) {
    const Name* item = written != nullptr ? std::get_if<Name>(&written->items[i].form) : nullptr;
    rounds.push_back({{(*items)[i], first.on_entry ? std::optional(on_entry->at(i)) : std::nullopt},
                      item != nullptr ? parameter_named(*item) : std::nullopt});
  }
  return rounds;
}

Value Evaluator::evaluate(const For& loop, const Expression& /*whole*/) {
  std::vector<Local> rounds;
  guarded(loop.items->where, [&] { return rounds = rounds_of(loop), Value(); });
  for (Local& round : rounds) {
    round.branch_depth = branch_depth_;
    frame_->locals[loop.variable.slot] = std::move(round);
    evaluate(*loop.body);
  }
  return {};
}

Value Evaluator::evaluate(const If& branch, const Expression& /*whole*/) {
  const Value condition = evaluate(*branch.condition);
  if (const bool* is_true = condition.as<bool>())
    return *is_true ? evaluate(*branch.then) : branch.otherwise ? evaluate(*branch.otherwise) : Value();
  const Value predicate = guarded(branch.condition->where, [&] {
    if (!condition.is_known()) return Value{Unknown()};
    const Tensor test = convert<Tensor>(condition);
    cond(test, [] {});  // checks it
    return Value{test};
  });
  const Value chosen = choose(predicate.is_known() ? *predicate.as<Tensor>() : full({}, true, bool_), branch);
  return predicate.is_known() ? chosen : predicate;
}

/// Evaluates it with a list of savings and a copy of the updates of its own.
Evaluator::Side Evaluator::side_of(const Expression* body) {
  const Scoped inside(branch_depth_, branch_depth_ + 1);
  const Scoped updates(updates_, updates_);
  const Scoped savings(savings_, {});
  Value value = body != nullptr ? evaluate(*body) : Value();
  return {std::move(value), updates_, savings_};
}

Value Evaluator::choose(const Tensor& predicate, const If& branch) {
  Side then, otherwise;
  // `cond` has to see the work of each side in turn, so a number in the first can't take the type of the second.
  const bool is_swapped = branch.otherwise && is_a_literal_number(*branch.then);
  Side &first = is_swapped ? otherwise : then, &second = is_swapped ? then : otherwise;
  const auto describe_side = [&](Side& side, const Expression* body, const Value& other) {
    side = side_of(body);
    if (!branch.otherwise || !side.value.is_known() || !other.is_known()) return std::vector<Tensor>();
    std::vector<Tensor> tensors;
    append_tensors(in_the_likeness(side.value, other), tensors);
    return tensors;
  };
  std::vector<Tensor> results;
  try {
    results = cond(
        is_swapped ? logical_not(predicate) : predicate,
        [&] { return describe_side(first, (is_swapped ? branch.otherwise : branch.then).get(), {}); },
        [&] { return describe_side(second, (is_swapped ? branch.then : branch.otherwise).get(), first.value); });
  } catch (const Error&) {
    if (!first.value.is_known() || !second.value.is_known()) return {Unknown()};
    if (!branch.otherwise) throw;
    throw Fault{branch.otherwise->where,
                support::text("the branches differ: the first gives {}, and this one {}", describe(then.value),
                              describe(otherwise.value)),
                {},
                std::current_exception()};
  }
  join_effects(predicate, then, otherwise);
  if (!first.value.is_known() || !second.value.is_known()) return {Unknown()};
  std::span<const Tensor> rest = results;
  return branch.otherwise ? with_tensors(first.value, rest) : Value();
}

void Evaluator::join_effects(const Tensor& predicate, const Side& then, const Side& otherwise) {
  for (const Side* side : {&then, &otherwise}) {
    for (const auto& [item, update] : side->updates) updates_[item] = update;
    for (const auto& [call, is_due, value] : side->savings) {
      const Tensor taken = side == &then ? predicate : logical_not(predicate);
      savings_.push_back({call, either(taken, is_due, zeros_like(is_due)), either(taken, value, zeros_like(value))});
    }
  }
  for (auto& [item, update] : updates_) {
    const auto in = [&, key = item](const Side& side) {
      return side.updates.contains(key) ? side.updates.at(key) : *values_[key].as<Tensor>();
    };
    if (detail::address_of(in(then)) != detail::address_of(in(otherwise)))
      update = either(predicate, in(then), in(otherwise));
  }
}

}  // namespace mind::language
