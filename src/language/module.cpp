#include "language/module.h"

#include <algorithm>

#include "language/files.h"
#include "language/parser.h"
#include "language/resolver.h"
#include "mind/elementwise.h"
#include "mind/grad.h"
#include "mind/init.h"
#include "mind/model.h"
#include "mind/modes.h"
#include "mind/runtime.h"
#include "support/format.h"
#include "support/source.h"

namespace mind::language {
namespace {

bool has_typed_arguments(const Item& item) {
  return std::ranges::all_of(item.arguments,
                             [](const Variable& argument) { return argument.type && argument.type->dtype; });
}

bool is_a_save(const Item& item) {
  const Call* call = item.value ? std::get_if<Call>(&item.value->form) : nullptr;
  return call != nullptr && call->meaning == Call::Meaning::save;
}

Shape fixed_shape(const TensorSpec& spec, const Variable& declared) {
  std::vector<int64_t> shape;
  for (const AxisSpec& axis : spec.shape) {
    if (axis.is_dynamic()) throw Fault{declared.type.value().where, "a parameter cannot have a dynamic extent"};
    shape.push_back(axis.extent);
  }
  return shape;
}

/// Xavier's suits a matrix whichever way round it is used.
Tensor drawn(const Shape& shape, DType dtype) {
  const Tensor blank = zeros(shape, dtype);
  return shape.size() < 2 || !is_floating(dtype) || blank.numel() == 0 ? blank : nn::init::xavier_uniform(blank);
}

/// Each `save` gives two more results: this position, or -1 if its branch is not taken; and its value.
int64_t position_of(const Call* call, const std::vector<const Call*>& all) {
  return std::ranges::find(all, call) - all.begin();
}

}  // namespace

Module::Module(const std::string& name, std::string_view text)
    : source_(name, text), syntax_(parse(source_)), globals_{std::vector<Value>(syntax_.items.size(), {Unknown()})} {
  resolve(syntax_, faults_);
}

std::optional<size_t> Module::default_item() const {
  std::optional<size_t> last;
  for (size_t i = 0; i < syntax_.items.size(); ++i) {
    const Item& item = syntax_.items[i];
    if (item.kind == Item::Kind::function && item.declared.name == "forward") return i;
    const bool is_value =
        item.kind == Item::Kind::statement || (item.kind == Item::Kind::let && item.needs_inputs) ||
        (item.kind == Item::Kind::let && std::ranges::count(syntax_.items, Item::Kind::function, &Item::kind) == 0);
    if (is_value && !(last && is_a_save(item))) last = i;
  }
  return last;
}

Entry Module::entry_at(size_t item) const {
  std::set<size_t> roots{item};
  for (size_t i = 0; i < syntax_.items.size(); ++i) {
    if (syntax_.items[i].kind == Item::Kind::statement || syntax_.items[i].kind == Item::Kind::parameter)
      roots.insert(i);
  }
  Entry entry{item, items_behind(syntax_, roots), {}};
  for (const size_t root : roots)
    entry.capabilities.insert(syntax_.items[root].capabilities.begin(), syntax_.items[root].capabilities.end());
  return entry;
}

Entry Module::entry_named(const std::string& function) const {
  const size_t none = syntax_.items.size();
  size_t found = function.empty() ? default_item().value_or(none) : none;
  std::vector<std::string> names;
  for (size_t i = 0; i < syntax_.items.size(); ++i) {
    const Item& item = syntax_.items[i];
    if (item.kind == Item::Kind::function && names.emplace_back(item.declared.name) == function) found = i;
  }
  if (found != none && has_typed_arguments(syntax_.items[found])) return entry_at(found);
  Faults faults = faults_;
  if (found != none) {
    faults.add(
        {syntax_.items[found].declared.where, "a function can be run only if each argument has a tensor's type"});
  }
  faults.throw_if_any(source_);
  support::fail<Error>("{}: there is no function {}; {}", source_.name,
                       support::quote(function.empty() ? "forward" : function),
                       names.empty() ? "the file has none" : "its functions are " + support::join(names));
}

Entry Module::training_entry(const std::string& function) const {
  std::vector<std::string> names;
  for (size_t i = 0; i < syntax_.items.size(); ++i) {
    const Item& item = syntax_.items[i];
    if (item.takes_gradients && (function.empty() ? !is_called(i) : item.declared.name == function))
      names.push_back(item.declared.name);
  }
  if (names.size() == 1) return entry_named(names[0]);
  throw_faults();
  if (!names.empty())
    support::fail<Error>("{}: name the function to train with: {}", source_.name, support::join(names, " or "));
  support::fail<Error>("{}: there is no @grad function{}", source_.name,
                       function.empty() ? "" : " " + support::quote(function));
}

std::vector<Entry> Module::entries() const {
  std::vector<Entry> all;
  const std::optional<size_t> usual = default_item();
  for (size_t i = 0; i < syntax_.items.size(); ++i) {
    const Item& item = syntax_.items[i];
    if ((item.kind == Item::Kind::function || i == usual) && has_typed_arguments(item)) all.push_back(entry_at(i));
  }
  return all;
}

bool Module::is_called(size_t item) const {
  return std::ranges::any_of(syntax_.items, [&](const Item& other) { return other.uses.contains(item); });
}

void Module::read_files(const std::vector<size_t>& items) {
  for (const size_t item : items) {
    for (const Expression* load : syntax_.items[item].loads) {
      try {
        if (!globals_.files.contains(load)) globals_.files[load] = load_for(std::get<Call>(load->form));
      } catch (const Error& error) {
        faults_.add({load->where, error.what(), {}, std::current_exception()});
      }
    }
  }
}

Value Module::initial_parameter(size_t item, Evaluator& evaluator, const Tensor* given) {
  const Item& declared = syntax_.items[item];
  const Value written = evaluator.define(item);
  const std::optional<TensorSpec> spec =
      declared.declared.type ? evaluator.spec(declared, declared.declared) : std::nullopt;
  if (!written.is_known() || (declared.declared.type && !spec)) return {Unknown()};
  const Shape shape = spec ? fixed_shape(*spec, declared.declared) : Shape();
  // Even if it is then replaced, so that the draws of the others stay as they are.
  Tensor initial = !spec || written.as<Tensor>() ? convert<Tensor>(written)
                   : written.is_number()         ? full(shape, convert<Scalar>(written), spec->dtype)
                                                 : drawn(shape, spec->dtype);
  initial = is_floating(initial.dtype()) ? param(initial.detach()) : initial.clone();
  if (given == nullptr) return {initial};
  if (given->shape() != initial.shape())
    throw Fault{declared.declared.where, support::text("the weights have '{}' as {}, not {}", declared.declared.name,
                                                       describe({*given}), describe({initial}))};
  nn::load_state_dict(initial, {{"", *given}});
  return {initial};
}

void Module::initialise(const std::map<std::string, Tensor>& weights) {
  globals_.has_all_files = std::ranges::all_of(
      syntax_.items, [&](const Item& item) { return item.loads.empty() || globals_.files.contains(item.loads[0]); });
  std::set<size_t> parameter_items;
  std::set<std::string> names;
  for (size_t i = 0; i < syntax_.items.size(); ++i) {
    if (syntax_.items[i].kind == Item::Kind::parameter)
      parameter_items.insert(i), names.insert(syntax_.items[i].declared.name);
  }
  for (const auto& [name, weight] : weights) {
    if (!names.contains(name))
      support::fail<FormatError>("{}: the weights have {}, which is no parameter", source_.name, support::quote(name));
  }
  const std::vector<size_t> behind = items_behind(syntax_, parameter_items);
  const std::set<size_t> needed_now(behind.begin(), behind.end());
  Evaluator evaluator(source_, syntax_, globals_, faults_);
  for (const size_t position : syntax_.order) {
    const Item& item = syntax_.items[position];
    if (item.kind == Item::Kind::let && (!item.varies || needed_now.contains(position)))
      globals_.values[position] = evaluator.define(position);
    if (item.kind != Item::Kind::parameter) continue;
    const auto given = weights.find(item.declared.name);
    evaluator.value_of(position) = globals_.values[position] = evaluator.guarded(item.declared.where, [&] {
      return initial_parameter(position, evaluator, given == weights.end() ? nullptr : &given->second);
    });
  }
}

std::map<std::string, Tensor> Module::parameters() const {
  std::map<std::string, Tensor> all;
  for (size_t i = 0; i < syntax_.items.size(); ++i) {
    const Tensor* tensor = globals_.values[i].as<Tensor>();
    if (syntax_.items[i].kind == Item::Kind::parameter && tensor != nullptr)
      all.emplace(syntax_.items[i].declared.name, *tensor);
  }
  return all;
}

std::optional<std::vector<TensorSpec>> Module::inputs_of(const Entry& entry) {
  Evaluator evaluator(source_, syntax_, globals_, faults_);
  std::vector<TensorSpec> inputs;
  bool is_whole = true;
  const auto add = [&](const Item& item, const Variable& variable) {
    const std::optional<TensorSpec> spec = evaluator.spec(item, variable);
    const bool is_new = std::ranges::count(inputs, variable.name, &TensorSpec::name) == 0;
    if (!is_new) faults_.add({variable.where, support::text("there are two inputs named '{}'", variable.name)});
    spec&& is_new ? inputs.push_back(*spec) : void(is_whole = false);
  };
  for (const Variable& argument : syntax_.items[entry.item].arguments) add(syntax_.items[entry.item], argument);
  for (const size_t item : std::set(entry.items.begin(), entry.items.end())) {
    if (syntax_.items[item].kind == Item::Kind::input) add(syntax_.items[item], syntax_.items[item].declared);
  }
  return is_whole ? std::optional(inputs) : std::nullopt;
}

Module::Lowered Module::lower(const Entry& entry, const std::vector<Tensor>& inputs, Faults& faults) const {
  const Item& main = syntax_.items[entry.item];
  const NoGrad history(!main.takes_gradients && !is_grad_enabled());
  const Evaluation evaluation(!main.takes_gradients && !is_training());
  Evaluator evaluator(source_, syntax_, globals_, faults);
  size_t next_input = main.arguments.size();
  for (const size_t item : std::set(entry.items.begin(), entry.items.end())) {
    if (syntax_.items[item].kind == Item::Kind::input) evaluator.bind_input(item, inputs[next_input++]);
  }
  for (const size_t position : entry.items) {
    const Item& item = syntax_.items[position];
    if (item.kind == Item::Kind::statement || (item.kind == Item::Kind::let && item.varies)) evaluator.define(position);
  }
  const Value result = main.kind == Item::Kind::function
                           ? evaluator.call_entry(entry.item, std::span(inputs).first(main.arguments.size()))
                           : evaluator.value_of(entry.item);
  Lowered lowered{{}, evaluator.savings()};
  evaluator.guarded(main.declared.where, [&] {
    if (result.is_known()) append_tensors(result, lowered.results);
    return Value();
  });
  return lowered;
}

std::optional<detail::ProgramDefinition> Module::check(const Entry& entry,
                                                       const std::map<std::string, int64_t>& bounds) {
  const std::optional<std::vector<TensorSpec>> inputs = inputs_of(entry);
  if (!inputs || faults_.is_full()) return {};
  const Item& main = syntax_.items[entry.item];
  // The trace is tried with ever lower bounds, and only the faults of the last count.
  Faults found;
  const auto function = [&](const std::vector<Tensor>& given) {
    found = faults_;
    std::vector<Tensor> results = lower(entry, given, found).results;
    if (found.size() > faults_.size()) throw Error("faults");
    return results;
  };
  try {
    detail::ProgramDefinition definition = detail::with_outputs({function, *inputs, {}, parameters(), bounds}, {});
    if (main.kind == Item::Kind::let && definition.outputs.size() == 1) definition.outputs[0].name = main.declared.name;
    definition.function = nullptr;
    return definition;
  } catch (const Error& error) {
    if (found.size() <= faults_.size()) found.add({main.declared.where, error.what(), {}, std::current_exception()});
    faults_.add(found);
    return {};
  }
}

TensorProgram Module::program(const Entry& entry, detail::ProgramDefinition definition) const {
  const auto self = shared_from_this();
  definition.function = [self, entry](const std::vector<Tensor>& inputs) {
    for (const std::string& capability : entry.capabilities) Runtime::current().require(capability);
    Faults faults;
    auto [results, savings] = self->lower(entry, inputs, faults);
    faults.throw_if_any(self->source_);
    for (const auto& [call, is_due, value] : savings)
      results.insert(results.end(), {where(is_due, position_of(call, self->syntax_.saves), -1), value});
    return results;
  };
  if (!entry.capabilities.contains("filewrite")) return TensorProgram(std::move(definition));
  definition.finish = [self](std::span<const Tensor> extras) {
    synchronize();  // an index out of range would leave nonsense to write
    std::vector<std::pair<const Call*, Tensor>> due;
    for (; !extras.empty(); extras = extras.subspan(2)) {
      if (const auto position = extras[0].item<int64_t>(); position >= 0)
        due.emplace_back(self->syntax_.saves[position], extras[1]);
    }
    save_all(due);
  };
  return TensorProgram(std::move(definition));
}

}  // namespace mind::language
