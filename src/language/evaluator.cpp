// Values, variables and parameters. Calls and control flow are in files of their own.
#include "language/evaluator.h"

#include <algorithm>

#include "mind/grad.h"
#include "mind/modes.h"
#include "support/format.h"

namespace mind::language {
namespace {

/// Of expressions, through all calls; and of the evaluations that one call of a program takes, with its loops unrolled.
constexpr int deepest_evaluation = 512;
constexpr int64_t most_steps = 1 << 23;

const std::optional<Type>& no_type() {
  static const auto& none = *new std::optional<Type>;
  return none;
}

Value part_of(const Value& whole, size_t position, size_t count) {
  if (whole.as<Items>() && (*whole.as<Items>())->size() == count) return (**whole.as<Items>())[position];
  support::fail<ShapeError>("this is {}, and cannot be taken apart into {} values", describe(whole), count);
}

}  // namespace

Evaluator::Evaluator(const Source& source, const Syntax& syntax, const Globals& globals, Faults& faults)
    : source_(source), syntax_(syntax), globals_(globals), faults_(faults) {}

Value Evaluator::guarded(Span where, const std::function<Value()>& work) {
  Fault fault;
  try {
    return work();
  } catch (Fault& thrown) {
    fault = std::move(thrown);
  } catch (const Error& error) {
    fault = {where, error.what(), {}, std::current_exception()};
  } catch (const WrongKind& wrong) {
    fault = {where, support::text("this needs {}", wrong.wanted), {}, std::make_exception_ptr(DTypeError(""))};
  }
  if (frame_ != nullptr && frame_->caller && !faults_.is_full())
    fault.message += support::text(" (in the call on line {})", source_.line_of(frame_->caller->start));
  faults_.add(std::move(fault));
  return {Unknown()};
}

Value Evaluator::evaluate(const Expression& expression) {
  if (steps_ > most_steps || faults_.is_full()) return {Unknown()};
  const Scoped deeper(depth_, depth_ + 1);
  return guarded(expression.where, [&] {
    if (++steps_ > most_steps)
      support::fail<LimitError>("with its loops unrolled, a program may have {} expressions", most_steps);
    if (depth_ > deepest_evaluation)
      support::fail<LimitError>("with its calls, an expression may be {} deep", deepest_evaluation);
    return std::visit([&](const auto& form) { return evaluate(form, expression); }, expression.form);
  });
}

Value Evaluator::evaluate_as(const Expression& expression, const std::optional<Type>& type) {
  const Call* call = std::get_if<Call>(&expression.form);
  const bool is_tensor = call != nullptr && call->meaning == Call::Meaning::operation && call->name == "tensor" &&
                         call->arguments.size() == 1;
  if (!type || !type->dtype || !(is_tensor || std::holds_alternative<List>(expression.form)))
    return evaluate(expression);
  const Value numbers = evaluate(is_tensor ? call->arguments[0] : expression);
  return guarded(expression.where,
                 [&] { return numbers.is_known() ? Value{tensor_literal(numbers, type->dtype)} : Value{Unknown()}; });
}

Evaluator::Versions Evaluator::versions_of(const std::function<Value()>& work) {
  const bool had_read = std::exchange(has_read_an_update_, false);
  Versions versions{work()};
  if (has_read_an_update_) {
    const Scoped earlier(is_on_entry_, true);
    versions.on_entry = work();
  }
  has_read_an_update_ |= had_read;
  return versions;
}

/// What is declared is known even if the value is not, so that checking goes on.
Value Evaluator::conform(const Value& value, const Type& type, const std::string& subject, Span where,
                         BareExtents bare) {
  const auto extent = [this](const Expression& fixed) { return evaluate(fixed); };
  const Value held =
      guarded(where, [&] { return conformed(value, type, subject, where, bare, frame_->extents, extent); });
  return held.as<Unknown>() ? guarded(where, [&] { return stand_in(type); }) : held;
}

Value Evaluator::stand_in(const Type& type) {
  if (!type.dtype || type.extents.empty()) return {Unknown()};
  const std::optional<TensorSpec> declared =
      spec_of({}, type, [this](const Expression& fixed) { return evaluate(fixed); });
  if (!declared || std::ranges::any_of(declared->shape, &AxisSpec::is_dynamic)) return {Unknown()};
  std::vector<int64_t> shape;
  for (const AxisSpec& axis : declared->shape) shape.push_back(axis.extent);
  // As what it stands for may depend on parameters.
  return {is_floating(declared->dtype) ? param(zeros(shape, declared->dtype)) : zeros(shape, declared->dtype)};
}

std::optional<TensorSpec> Evaluator::spec(const Item& item, const Variable& variable) {
  Frame frame{item};
  const Scoped entered(frame_, &frame);
  std::optional<TensorSpec> found;
  guarded(variable.where, [&] {
    found = spec_of(variable, variable.type.value(), [this](const Expression& fixed) { return evaluate(fixed); });
    return Value();
  });
  return found;
}

Value Evaluator::define(size_t item) {
  const Item& defined = syntax_.items[item];
  if (!defined.value || defined.is_cyclic) return values_[item] = defined.is_cyclic ? Value{Unknown()} : Value();
  Frame frame{defined, input_extents_};
  const Scoped entered(frame_, &frame);
  const Variable& declared = defined.declared;
  Value value = evaluate_as(*defined.value, declared.type);
  const bool fills = defined.kind == Item::Kind::parameter && value.is_number();
  if (declared.type && !fills) value = conform(value, *declared.type, "'" + declared.name + "'", declared.type->where);
  return values_[item] = value;
}

void Evaluator::bind_input(size_t item, const Tensor& input) {
  const Item& declared = syntax_.items[item];
  Frame frame{declared, input_extents_};
  const Scoped entered(frame_, &frame);
  values_[item] = conform({input}, declared.declared.type.value(), "'" + declared.declared.name + "'",
                          declared.declared.where, BareExtents::are_shared);
  input_extents_ = frame.extents;
}

Value Evaluator::call_entry(size_t function, std::span<const Tensor> arguments) {
  const Item& entry = syntax_.items[function];
  std::vector<Versions> given;
  std::vector<Span> places;
  for (size_t i = 0; i < arguments.size(); ++i)
    given.push_back({{arguments[i]}}), places.push_back(entry.arguments[i].where);
  Value result = call_function(entry, std::move(given), places, {});
  // The result may name a parameter, and is to keep the value that it read.
  if (!updates_.empty() && result.is_known()) {
    result = guarded(entry.declared.where, [&] {
      std::vector<Tensor> tensors;
      append_tensors(result, tensors);
      for (Tensor& tensor : tensors) tensor = tensor.clone();
      return list_of(tensors);
    });
  }
  if (!faults_.empty()) return result;
  for (auto& [item, update] : updates_) update = update.detach();
  for (const auto& [item, update] : updates_) values_[item].as<Tensor>()->assign(update);
  return result;
}

Value Evaluator::evaluate(const Literal& literal, const Expression& /*whole*/) {
  if (const auto* whole = std::get_if<int64_t>(&literal.value)) return {Dim(*whole)};
  if (const auto* real = std::get_if<double>(&literal.value)) return {*real};
  return {std::get<std::string>(literal.value)};
}

Value Evaluator::evaluate(const DynamicExtent& extent, const Expression& whole) {
  const Extents& extents = frame_->extents.empty() ? input_extents_ : frame_->extents;
  if (extent.ordinal < extents.size()) return {extents[extent.ordinal].second};
  if (std::ranges::any_of(frame_->locals, [](const Local& local) { return !local.latest.is_known(); }))
    return {Unknown()};
  throw Fault{whole.where, "no argument here has a dynamic extent for this ? to stand for",
              "take an extent from a tensor with size(x, 0)"};
}

Value Evaluator::evaluate(const Name& name, const Expression& /*whole*/) {
  if (const std::optional<size_t> parameter = parameter_named(name)) return read_parameter(*parameter);
  switch (name.meaning) {
    case Name::Meaning::local: return read(frame_->locals[name.index]);
    case Name::Meaning::item: return values_[name.index];
    case Name::Meaning::constant: return constant_named(name.text).value();
    case Name::Meaning::training: return {is_training()};
    case Name::Meaning::parameters: {
      std::vector<Value> all;
      for (const size_t item : trainable_parameters()) all.push_back(read_parameter(item));
      return {Items(std::move(all))};
    }
    case Name::Meaning::extent:
      for (const Extents* extents : {&frame_->extents, &input_extents_}) {
        const auto found = std::ranges::find(*extents, name.text, &Extents::value_type::first);
        if (found != extents->end()) return {found->second};
      }
      if (faults_.empty() && globals_.has_all_files)
        support::fail<ShapeError>("the dynamic extent '{}' has no value here", name.text);
      [[fallthrough]];
    default: return {Unknown()};
  }
}

Value Evaluator::evaluate(const List& list, const Expression& /*whole*/) {
  std::vector<Value> items;
  for (const Expression& item : list.items) items.push_back(evaluate(item));
  return {Items(std::move(items))};
}

Value Evaluator::evaluate(const Block& block, const Expression& /*whole*/) {
  Value last;
  for (const Expression& statement : block.statements) last = evaluate(statement);
  return last;
}

Value Evaluator::evaluate(const Let& let, const Expression& /*whole*/) {
  const size_t count = let.variables.size();
  const Versions value =
      versions_of([&] { return evaluate_as(*let.value, count == 1 ? let.variables[0].type : no_type()); });
  for (size_t i = 0; i < count; ++i) {
    const Variable& variable = let.variables[i];
    const auto part = [&](const Value& whole) {
      Value taken = guarded(let.value->where,
                            [&] { return count == 1 || whole.as<Unknown>() ? whole : part_of(whole, i, count); });
      return variable.type ? conform(taken, *variable.type, "'" + variable.name + "'", variable.type->where) : taken;
    };
    frame_->locals[variable.slot] = {
        {part(value.latest), value.on_entry ? std::optional(part(*value.on_entry)) : std::nullopt}, {}, branch_depth_};
  }
  return {};
}

Value Evaluator::evaluate(const Assignment& assignment, const Expression& whole) {
  if (const std::optional<size_t> parameter = parameter_named(assignment.target)) {
    assign_parameter(*parameter, *assignment.value, whole.where);
    return {};
  }
  Versions value = versions_of([&] { return evaluate(*assignment.value); });
  if (assignment.target.meaning != Name::Meaning::local) return {};
  Local& local = frame_->locals[assignment.target.index];
  if (local.branch_depth != branch_depth_) {
    throw Fault{whole.where,
                support::text("'{}' cannot be assigned in a branch that depends on a tensor", assignment.target.text),
                support::text("write {0} = if ... then ... else {0}", assignment.target.text)};
  }
  if (is_on_entry_ && local.on_entry) {
    local.on_entry = value.latest;
  } else {
    static_cast<Versions&>(local) = std::move(value);
  }
  return {};
}

Value Evaluator::read(const Versions& versions) {
  has_read_an_update_ |= versions.on_entry && !is_on_entry_;
  return is_on_entry_ ? versions.on_entry.value_or(versions.latest) : versions.latest;
}

Value Evaluator::read_parameter(size_t item) {
  return updates_.contains(item) ? read({{updates_.at(item)}, values_[item]}) : values_[item];
}

std::optional<size_t> Evaluator::parameter_named(const Name& name) const {
  if (name.meaning == Name::Meaning::local) return frame_->locals[name.index].parameter;
  const bool is_parameter =
      name.meaning == Name::Meaning::item && syntax_.items[name.index].kind == Item::Kind::parameter;
  return is_parameter ? std::optional(name.index) : std::nullopt;
}

std::vector<size_t> Evaluator::trainable_parameters() const {
  std::vector<size_t> items;
  for (size_t item = 0; item < values_.size(); ++item) {
    const Tensor* tensor = values_[item].as<Tensor>();
    if (syntax_.items[item].kind == Item::Kind::parameter && tensor != nullptr && is_floating(tensor->dtype()))
      items.push_back(item);
  }
  return items;
}

void Evaluator::assign_parameter(size_t item, const Expression& value, Span where) {
  const std::string& name = syntax_.items[item].declared.name;
  if (!frame_->item.takes_gradients)
    throw Fault{where, "a parameter can be assigned only in a @grad function", "put @grad before fn"};
  const Value given = evaluate(value);
  const Tensor* old = values_[item].as<Tensor>();
  if (is_on_entry_ || !given.is_known() || old == nullptr) return;
  const Tensor update =
      given.is_number() ? full(old->shape(), convert<Scalar>(given), old->dtype()) : convert<Tensor>(given);
  const std::string message =
      support::text("the parameter '{}' is {}, and cannot be assigned {}", name, describe({*old}), describe({update}));
  if (update.shape() != old->shape()) throw ShapeError(message);
  if (update.dtype() != old->dtype()) throw DTypeError(message);
  updates_[item] = update;
}

}  // namespace mind::language
