// Lowers a program by calling the library as it walks the tree. In a trace that is the check of its shapes too, so no
// rule is stated twice. After a fault it goes on, with what follows from that unknown.
#pragma once

#include <utility>

#include "language/operation.h"
#include "language/syntax.h"
#include "language/types.h"

namespace mind::language {

/// What all calls of a program share.
struct Globals {
  /// By item: the parameters, and the values that are the same in every call.
  std::vector<Value> values;
  /// By each `load` that may be read.
  std::map<const Expression*, Tensor> files = {};
  bool has_all_files = true;
};

struct Saving {
  const Call* call;
  /// `is_due` is a scalar: whether its branches are taken.
  Tensor is_due, value;
};

/// Gives a variable another value while it lives.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, std::type_identity_t<T> value)
      : variable_(variable), outer_(std::exchange(variable, std::move(value))) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = std::move(outer_); }

 private:
  T& variable_;
  T outer_;
};

/// For one call of a program, or for its initial values.
class Evaluator {
 public:
  Evaluator(const Source& source, const Syntax& syntax, const Globals& globals, Faults& faults);

  /// Of a parameter, a `let` or a statement. A parameter without an initialiser gives nothing.
  Value define(size_t item);
  void bind_input(size_t item, const Tensor& input);
  /// Makes its assignments at the end.
  Value call_entry(size_t function, std::span<const Tensor> arguments);
  std::optional<TensorSpec> spec(const Item& item, const Variable& variable);

  /// Notes any fault, and then gives the unknown.
  Value guarded(Span where, const std::function<Value()>& work);

  /// The value of an item that has been defined.
  Value& value_of(size_t item) { return values_[item]; }
  const std::vector<Saving>& savings() const { return savings_; }

 private:
  /// A value, and if it depends on an assignment to a parameter, what it would be without any.
  struct Versions {
    Value latest;
    std::optional<Value> on_entry = {};
  };
  struct Local : Versions {
    /// The item, for a loop's variable that stands for a parameter.
    std::optional<size_t> parameter = {};
    /// How many branches on tensors it was declared in.
    int branch_depth = 0;
  };
  /// What a branch gives and does.
  struct Side {
    Value value;
    std::map<size_t, Tensor> updates;
    std::vector<Saving> savings;
  };
  struct Frame {
    const Item& item;
    Extents extents = {};
    std::optional<Span> caller = {};
    std::vector<Local> locals = std::vector<Local>(item.slot_count);
  };

  Value evaluate(const Expression& expression);
  /// As `evaluate`, but a literal takes the declared dtype.
  Value evaluate_as(const Expression& expression, const std::optional<Type>& type);
  Versions versions_of(const std::function<Value()>& work);
  Value conform(const Value& value, const Type& type, const std::string& subject, Span where,
                BareExtents bare = BareExtents::are_free);
  Value stand_in(const Type& type);

  Value evaluate(const Literal& literal, const Expression& whole);
  Value evaluate(const DynamicExtent& extent, const Expression& whole);
  Value evaluate(const Name& name, const Expression& whole);
  Value evaluate(const List& list, const Expression& whole);
  Value evaluate(const Block& block, const Expression& whole);
  Value evaluate(const Let& let, const Expression& whole);
  Value evaluate(const Assignment& assignment, const Expression& whole);
  Value evaluate(const For& loop, const Expression& whole);
  Value evaluate(const If& branch, const Expression& whole);
  Value evaluate(const Call& call, const Expression& whole);

  Value read(const Versions& versions);
  Value read_parameter(size_t item);
  std::optional<size_t> parameter_named(const Name& name) const;
  std::vector<size_t> trainable_parameters() const;
  void assign_parameter(size_t item, const Expression& value, Span where);
  std::vector<Local> rounds_of(const For& loop);
  Side side_of(const Expression* body);
  Value choose(const Tensor& predicate, const If& branch);
  void join_effects(const Tensor& predicate, const Side& then, const Side& otherwise);

  Value call_operation(const Call& call, Span where);
  Fault shape_fault(const Call& call, const std::vector<Value>& arguments, Span where, const Error& error) const;
  Value call_function(const Item& function, std::vector<Versions> arguments, const std::vector<Span>& places,
                      std::optional<Span> caller);
  Value gradient(const Call& call);
  Value save(const Call& call);

  const Source& source_;
  const Syntax& syntax_;
  const Globals& globals_;
  Faults& faults_;
  std::vector<Value> values_ = globals_.values;
  Extents input_extents_;
  Frame* frame_ = nullptr;

  /// By item, what the parameters are to be assigned.
  std::map<size_t, Tensor> updates_;
  /// Whether parameters read as they were on entry. Nothing is then assigned or saved.
  bool is_on_entry_ = false, has_read_an_update_ = false;
  /// For each loss, by its address, itself and the gradients of the parameters.
  std::map<const void*, std::pair<Tensor, std::vector<Tensor>>> gradients_;
  std::vector<Saving> savings_;
  int branch_depth_ = 0, depth_ = 0;
  int64_t steps_ = 0, calls_ = 0, backward_passes_ = 0;
};

/// The argument for the parameter at this place; null if there is none.
const Expression* argument_at(const Call& call, size_t place);

}  // namespace mind::language
