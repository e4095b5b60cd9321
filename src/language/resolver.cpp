#include "language/resolver.h"

#include <algorithm>
#include <ranges>

#include "language/operation.h"
#include "support/format.h"

namespace mind::language {
namespace {

using Parameters = std::vector<Operation::Parameter>;

/// What the evaluator does itself, as it is more than a call of the library.
struct Special {
  Call::Meaning meaning;
  const char *parameters, *capability;
};

const std::map<std::string, Special, std::less<>>& specials() {
  static const auto& all = *new std::map<std::string, Special, std::less<>>{
      {"grad", {Call::Meaning::grad, "loss, parameter", nullptr}},
      {"load", {Call::Meaning::load, "path, name = none", "fileread"}},
      {"save", {Call::Meaning::save, "path, value, name = none", "filewrite"}}};
  return all;
}

bool is_string(const Expression& expression) {
  const Literal* literal = std::get_if<Literal>(&expression.form);
  return literal != nullptr && std::holds_alternative<std::string>(literal->value);
}

class Resolver {
 public:
  Resolver(Syntax& syntax, Faults& faults) : items_(syntax.items), saves_(syntax.saves), faults_(faults) {
    for (size_t i = 0; i < items_.size(); ++i) {
      const Variable& declared = items_[i].declared;
      auto& names = items_[i].kind == Item::Kind::function ? functions_ : values_;
      if (!declared.name.empty() && !names.try_emplace(declared.name, i).second)
        fault(declared.where, support::text("'{}' is declared twice", declared.name));
      if (items_[i].kind != Item::Kind::input) continue;
      for (const Type::Extent& extent : declared.type->extents) input_of_extent_.try_emplace(extent.name, i);
    }
  }

  void resolve_item(Item& item) {
    item_ = &item;
    scope_.clear();
    declared_.clear();
    extents_.clear();
    item.varies = item.needs_inputs = item.kind == Item::Kind::input;
    for (Variable& argument : item.arguments) {
      if (find_local(argument.name) != nullptr)
        fault(argument.where, support::text("there are two arguments named '{}'", argument.name));
      declare(argument);
    }
    if (item.declared.type) visit(*item.declared.type);
    if (item.value) visit(*item.value);
  }

 private:
  void fault(Span where, std::string message, std::string hint = {}) {
    faults_.add({where, std::move(message), std::move(hint)});
  }

  const Variable* find_local(const std::string& name) const {
    const auto found = scope_.find(name);
    return found == scope_.end() || found->second.empty() ? nullptr : found->second.back();
  }

  void declare(Variable& variable) {
    if (variable.type) visit(*variable.type);
    variable.slot = item_->slot_count++;
    declared_.push_back(&scope_[variable.name]);
    declared_.back()->push_back(&variable);
  }

  /// Forgets the variables that `work` declares.
  template <class Work>
  void in_a_scope(Work work) {
    const size_t outer = declared_.size();
    work();
    for (; declared_.size() > outer; declared_.pop_back()) declared_.back()->pop_back();
  }

  void visit(Type& type) {
    for (Type& part : type.parts) visit(part);
    for (Type::Extent& extent : type.extents) extent.fixed ? visit(*extent.fixed) : void(extents_.insert(extent.name));
  }

  void visit(Expression& expression) {
    std::visit([&](auto& form) { visit(form, expression); }, expression.form);
  }

  void visit(Literal& /*literal*/, Expression& /*whole*/) {}

  void visit(DynamicExtent& /*extent*/, Expression& /*whole*/) {
    if (extents_.empty() && input_of_extent_.contains("")) item_->uses.insert(input_of_extent_.at(""));
  }

  void visit(List& list, Expression& /*whole*/) {
    for (Expression& item : list.items) visit(item);
  }

  void visit(If& branch, Expression& /*whole*/) {
    for (Expression* part : {branch.condition.get(), branch.then.get(), branch.otherwise.get()}) {
      if (part != nullptr) visit(*part);
    }
  }

  void visit(Block& block, Expression& /*whole*/) {
    in_a_scope([&] {
      for (Expression& statement : block.statements) visit(statement);
    });
  }

  void visit(Let& let, Expression& /*whole*/) {
    visit(*let.value);
    for (Variable& variable : let.variables) declare(variable);
  }

  void visit(Assignment& assignment, Expression& whole) {
    visit(*assignment.value);
    Name& target = assignment.target;
    visit(target, whole);
    const bool is_parameter =
        target.meaning == Name::Meaning::item && items_[target.index].kind == Item::Kind::parameter;
    if (is_parameter || target.meaning == Name::Meaning::local || target.meaning == Name::Meaning::unknown) return;
    fault(whole.where, support::text("'{}' cannot be assigned", target.text),
          "only a function's own variables can, and parameters");
    target.meaning = Name::Meaning::unknown;
  }

  void visit(For& loop, Expression& /*whole*/) {
    visit(*loop.items);
    if (loop.stop) visit(*loop.stop);
    in_a_scope([&] {
      declare(loop.variable);
      visit(*loop.body);
    });
  }

  void visit(Name& name, Expression& whole) {
    if (const Variable* local = find_local(name.text)) {
      name.meaning = Name::Meaning::local, name.index = local->slot;
    } else if (extents_.contains(name.text) || input_of_extent_.contains(name.text)) {
      name.meaning = Name::Meaning::extent;
      if (!extents_.contains(name.text)) item_->uses.insert(input_of_extent_.at(name.text));
    } else if (values_.contains(name.text)) {
      name.meaning = Name::Meaning::item, name.index = values_.at(name.text);
      item_->uses.insert(name.index);
    } else if (name.text == "parameters" || name.text == "training") {
      name.meaning = name.text == "training" ? Name::Meaning::training : Name::Meaning::parameters;
      item_->varies = true;
    } else if (constant_named(name.text)) {
      name.meaning = Name::Meaning::constant;
    } else if (!faults_.is_full()) {
      fault(whole.where, support::text("there is no value named '{}'", name.text), hint_for_value(name.text));
    }
  }

  std::string hint_for_value(const std::string& name) const {
    if (functions_.contains(name) || operations().find(name) != nullptr)
      return support::text("it is a function; call it, as in {}(x)", name);
    std::vector<std::string> known{"parameters", "training", "true", "false", "none"};
    for (const auto& [other, variables] : scope_) known.push_back(variables.empty() ? "" : other);
    for (const auto& [other, position] : values_) known.push_back(other);
    return suggest_name(name, known);
  }

  std::string hint_for_function(const std::string& name) const {
    if (name == "input") return "input() stands alone after a let with a type, at the top level";
    if (find_local(name) != nullptr || values_.contains(name))
      return "if the parenthesis begins a new statement, put ';' before it";
    std::vector<std::string> known;
    for (const auto& [other, position] : functions_) known.push_back(other);
    for (const auto& [other, special] : specials()) known.push_back(other);
    for (const auto& [other, operation] : operations().all()) known.push_back(other);
    return suggest_name(name, known);
  }

  /// A program's own functions come first, so that a new operation in the library changes no program.
  void visit(Call& call, Expression& whole) {
    for (Expression& argument : call.arguments) visit(argument);
    if (!call.is_operator && functions_.contains(call.name)) return call_function(call, whole.where);
    if (specials().contains(call.name)) return call_special(call, whole);
    call.operation = operations().find(call.name);
    if (call.operation == nullptr) {
      if (!faults_.is_full())
        fault(whole.where, support::text("there is no function named '{}'", call.name), hint_for_function(call.name));
      return;
    }
    if (call.operation->is_native) item_->capabilities.insert("native");
    if (place_arguments(call, whole.where, call.operation->parameters, call.operation->signature))
      call.meaning = Call::Meaning::operation;
  }

  void call_function(Call& call, Span where) {
    const Item& function = items_[call.function = functions_.at(call.name)];
    item_->uses.insert(call.function);
    Parameters parameters;
    for (const Variable& argument : function.arguments) parameters.push_back({argument.name});
    const std::string signature =
        support::text("{}({})", call.name, support::join(parameters, ", ", [](const auto& each) { return each.name; }));
    if (function.takes_gradients && !require_gradients(where, support::text("the @grad function '{}'", call.name)))
      return;
    if (place_arguments(call, where, parameters, signature)) call.meaning = Call::Meaning::function;
  }

  void call_special(Call& call, const Expression& whole) {
    const Special& special = specials().at(call.name);
    if (special.capability != nullptr) item_->capabilities.insert(special.capability);
    // The path is the string, so save takes its first two in either order.
    const bool is_reversed = call.arguments.size() > 1 && call.labels[1].empty() && !is_string(call.arguments[0]);
    if (special.meaning == Call::Meaning::save && is_reversed) std::swap(call.arguments[0], call.arguments[1]);
    if (!place_arguments(call, whole.where, parse_parameters(special.parameters),
                         support::text("{}({})", call.name, special.parameters)))
      return;
    if (special.meaning == Call::Meaning::grad) {
      if (require_gradients(whole.where, "grad")) call.meaning = special.meaning;
      return;
    }
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const bool is_value = special.meaning == Call::Meaning::save && call.places[i] == 1;
      if (!is_value && !is_string(call.arguments[i]))
        return fault(call.arguments[i].where, "a file's path and a tensor's name must be written out, as strings");
    }
    call.meaning = special.meaning;
    special.meaning == Call::Meaning::load ? item_->loads.push_back(&whole) : saves_.push_back(&call);
    item_->varies |= special.meaning == Call::Meaning::save;
  }

  bool require_gradients(Span where, const std::string& thing) {
    if (!item_->takes_gradients) fault(where, thing + " can be called only in a @grad function", "put @grad before fn");
    return item_->takes_gradients;
  }

  bool place_arguments(Call& call, Span where, const Parameters& parameters, const std::string& signature) {
    const auto refuse = [&](Span at, const std::string& message) {
      fault(at, call.name + " " + message, "it is " + signature);
      return false;
    };
    std::vector<bool> is_given(parameters.size());
    for (size_t i = 0, next = 0; i < call.arguments.size(); ++i) {
      const std::string& label = call.labels[i];
      const size_t place =
          label.empty() ? next : std::ranges::find(parameters, label, &Operation::Parameter::name) - parameters.begin();
      const Span at = call.arguments[i].where;
      if (place == parameters.size())
        return refuse(at, label.empty() ? support::text("takes {} arguments, not {}", place, call.arguments.size())
                                        : support::text("has no argument named '{}'", label));
      if (is_given[place]) return refuse(at, support::text("is given '{}' twice", parameters[place].name));
      is_given[place] = !parameters[place].takes_the_rest;
      next += label.empty() && is_given[place] ? 1 : 0;
      call.places.push_back(place);
    }
    for (size_t place = 0; place < parameters.size(); ++place) {
      const Operation::Parameter& parameter = parameters[place];
      if (!is_given[place] && !parameter.fallback && !parameter.takes_the_rest)
        return refuse(where, support::text("needs the argument '{}'", parameter.name));
    }
    return true;
  }

  std::vector<Item>& items_;
  std::vector<const Call*>& saves_;
  Faults& faults_;
  std::map<std::string, size_t> values_, functions_, input_of_extent_;

  Item* item_ = nullptr;
  /// For each name its variables, innermost last; and those lists, in the order of declaring.
  std::map<std::string, std::vector<const Variable*>> scope_;
  std::vector<std::vector<const Variable*>*> declared_;
  std::set<std::string> extents_;
};

/// Puts the items in order, and gives each what follows from those that it uses.
class Ordering {
 public:
  Ordering(Syntax& syntax, Faults& faults) : syntax_(syntax), faults_(faults), states_(syntax.items.size()) {}

  void place(size_t root) {
    std::vector<std::pair<size_t, std::set<size_t>::const_iterator>> stack;
    const auto enter = [&](size_t position) {
      if (states_[position] == State::open) report_cycle(syntax_.items[position]);
      if (states_[position] != State::unseen) return;
      states_[position] = State::open;
      stack.emplace_back(position, syntax_.items[position].uses.begin());
    };
    for (enter(root); !stack.empty();) {
      auto& [position, next] = stack.back();
      if (next != syntax_.items[position].uses.end()) {
        enter(*next++);
        continue;
      }
      finish(position);
      stack.pop_back();
    }
  }

 private:
  enum class State : uint8_t { unseen, open, placed };

  void report_cycle(Item& item) {
    item.is_cyclic = true;
    faults_.add({item.declared.where, support::text("'{}' is defined in terms of itself", item.declared.name),
                 item.kind == Item::Kind::function ? "a program is a fixed graph; repeat with for" : ""});
  }

  void finish(size_t position) {
    Item& item = syntax_.items[position];
    for (const size_t used : item.uses) {
      const Item& other = syntax_.items[used];
      item.varies |= other.varies || other.kind == Item::Kind::parameter;
      item.needs_inputs |= other.needs_inputs;
      item.capabilities.insert(other.capabilities.begin(), other.capabilities.end());
    }
    if (item.kind == Item::Kind::parameter && (item.needs_inputs || item.capabilities.contains("filewrite"))) {
      faults_.add({item.declared.where, "a parameter's initial value cannot depend on an input, or save a file"});
    }
    states_[position] = State::placed;
    syntax_.order.push_back(position);
  }

  Syntax& syntax_;
  Faults& faults_;
  std::vector<State> states_;
};

}  // namespace

void resolve(Syntax& syntax, Faults& faults) {
  Resolver resolver(syntax, faults);
  for (Item& item : syntax.items) resolver.resolve_item(item);
  Ordering ordering(syntax, faults);
  for (size_t position = 0; position < syntax.items.size(); ++position) ordering.place(position);
}

std::vector<size_t> items_behind(const Syntax& syntax, std::set<size_t> roots) {
  for (const size_t position : std::views::reverse(syntax.order)) {
    if (roots.contains(position)) roots.insert(syntax.items[position].uses.begin(), syntax.items[position].uses.end());
  }
  std::vector<size_t> behind = syntax.order;
  std::erase_if(behind, [&](size_t position) { return !roots.contains(position); });
  return behind;
}

}  // namespace mind::language
