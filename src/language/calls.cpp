// Calls of the library, of a program's own functions, and of grad, load and save.
#include <algorithm>

#include "language/evaluator.h"
#include "language/hints.h"
#include "mind/grad.h"
#include "mind/model.h"
#include "mind/profile.h"
#include "support/format.h"

namespace mind::language {
namespace {

/// Each makes a part of the graph, which takes memory until the trace ends.
constexpr int64_t most_calls = 100'000, most_backward_passes = 1000;

Span last_statement_of(const Item& function) {
  const std::vector<Expression>& statements = std::get<Block>(function.value->form).statements;
  return statements.empty() ? function.value->where : statements.back().where;
}

}  // namespace

const Expression* argument_at(const Call& call, size_t place) {
  const auto found = std::ranges::find(call.places, place);
  return found == call.places.end() ? nullptr : &call.arguments[found - call.places.begin()];
}

Value Evaluator::evaluate(const Call& call, const Expression& whole) {
  switch (call.meaning) {
    case Call::Meaning::operation: return call_operation(call, whole.where);
    case Call::Meaning::grad: return gradient(call);
    case Call::Meaning::save: return save(call);
    case Call::Meaning::load:
      return globals_.files.contains(&whole) ? Value{globals_.files.at(&whole)} : Value{Unknown()};
    default: break;
  }
  std::vector<Versions> arguments(call.arguments.size());
  std::vector<Span> places(call.arguments.size());
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const size_t place = call.meaning == Call::Meaning::function ? call.places[i] : i;
    arguments[place] = versions_of([&] { return evaluate(call.arguments[i]); });
    places[place] = call.arguments[i].where;
  }
  if (call.meaning == Call::Meaning::unknown) return {Unknown()};
  const NameScope scope(call.name);
  return call_function(syntax_.items[call.function], std::move(arguments), places, whole.where);
}

Value Evaluator::call_operation(const Call& call, Span where) {
  const Operation& operation = *call.operation;
  std::vector<Value> arguments, rest;
  for (const Operation::Parameter& parameter : operation.parameters)
    arguments.push_back(parameter.fallback.value_or(Value()));
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    (operation.parameters[call.places[i]].takes_the_rest ? rest.emplace_back() : arguments[call.places[i]]) =
        evaluate(call.arguments[i]);
  }
  for (size_t place = 0; place < arguments.size(); ++place) {
    if (operation.parameters[place].takes_the_rest) arguments[place] = {Items(rest)};
  }
  if (!std::ranges::all_of(arguments, &Value::is_known) || calls_ > most_calls) return {Unknown()};
  if (!std::ranges::all_of(arguments, &Value::is_number)) calls_ += 1;
  if (calls_ > most_calls)
    support::fail<LimitError>("with its loops unrolled, a program may have {} operations", most_calls);
  try {
    return operation.apply(arguments);
  } catch (const WrongArgument& wrong) {
    const Expression* argument = argument_at(call, wrong.place);
    const std::string subject =
        call.is_operator ? "this" : support::text("{}: '{}'", call.name, operation.parameters[wrong.place].name);
    throw Fault{argument != nullptr ? argument->where : where,
                support::text("{} must be {}, not {}", subject, wrong.wanted, describe(arguments[wrong.place])),
                call.is_operator ? "" : "it is " + operation.signature, std::make_exception_ptr(DTypeError(""))};
  } catch (const ShapeError& error) {
    throw shape_fault(call, arguments, where, error);
  }
}

/// A parameter's declaration is the likeliest to be wrong, and after that the last argument.
Fault Evaluator::shape_fault(const Call& call, const std::vector<Value>& arguments, Span where,
                             const Error& error) const {
  Fault fault{where, error.what(), {}, std::current_exception()};
  const auto name_at = [&](size_t place) { return std::get_if<Name>(&argument_at(call, place)->form); };
  std::vector<size_t> suspects;
  std::copy_if(call.places.rbegin(), call.places.rend(), std::back_inserter(suspects),
               [&](size_t place) { return name_at(place) != nullptr && parameter_named(*name_at(place)); });
  suspects.insert(suspects.end(), call.places.rbegin(), call.places.rend());
  if (const std::optional<Repair> repair =
          faults_.has_one_at(where) ? std::nullopt : find_repair(*call.operation, arguments, suspects)) {
    const Name* name = name_at(repair->place);
    fault.hint =
        support::text("{} is {}; did you mean {}?",
                      name != nullptr ? "'" + name->text + "'" : support::text("argument {}", repair->place + 1),
                      describe(arguments[repair->place]), repair->type);
  }
  return fault;
}

Value Evaluator::call_function(const Item& function, std::vector<Versions> arguments, const std::vector<Span>& places,
                               std::optional<Span> caller) {
  if (function.is_cyclic) return {Unknown()};
  Frame frame{function};
  const Scoped entered(frame_, &frame);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Variable& argument = function.arguments[i];
    const auto hold = [&](Value& value) {
      value = conform(value, argument.type.value(),
                      support::text("the argument '{}' of {}", argument.name, function.declared.name), places[i],
                      BareExtents::are_shared);
    };
    if (argument.type) hold(arguments[i].latest);
    if (argument.type && arguments[i].on_entry) hold(*arguments[i].on_entry);
    frame.locals[argument.slot] = {std::move(arguments[i]), {}, branch_depth_};
  }
  frame.caller = caller;
  Value result = evaluate(*function.value);
  if (!function.declared.type) return result;
  return conform(result, *function.declared.type, "the result of " + function.declared.name,
                 last_statement_of(function));
}

/// Those of all parameters are made at once, as a loop will ask for each.
Value Evaluator::gradient(const Call& call) {
  const Scoped earlier(is_on_entry_, true);
  const Value loss = evaluate(*argument_at(call, 0)), target = evaluate(*argument_at(call, 1));
  if (!loss.is_known() || !target.is_known()) return {Unknown()};
  if (target.as<Items>() && ++backward_passes_ <= most_backward_passes)
    return list_of(grad(convert<Tensor>(loss), convert<std::vector<Tensor>>(target)));
  const Tensor of = convert<Tensor>(loss), with_respect_to = convert<Tensor>(target);
  std::vector<Tensor> parameters;
  for (const size_t item : trainable_parameters()) parameters.push_back(*values_[item].as<Tensor>());
  std::erase_if(parameters, [](const Tensor& parameter) { return !requires_grad(parameter); });
  const size_t position =
      std::ranges::find(parameters, detail::address_of(with_respect_to), detail::address_of) - parameters.begin();
  if ((!gradients_.contains(detail::address_of(of)) || position == parameters.size()) &&
      ++backward_passes_ > most_backward_passes) {
    support::fail<LimitError>("a program may take the gradients of {} losses", most_backward_passes);
  }
  if (position == parameters.size()) return {grad(of, with_respect_to)};
  auto& [kept, all] = gradients_[detail::address_of(of)];
  kept = of;
  if (all.empty()) all = grad(of, parameters);
  return {all[position]};
}

Value Evaluator::save(const Call& call) {
  const Value value = evaluate(*argument_at(call, 1));
  if (value.is_known() && !is_on_entry_)
    savings_.push_back({&call, full({}, true, bool_), convert<Tensor>(value).clone()});
  return {};
}

}  // namespace mind::language
