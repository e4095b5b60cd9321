// The tree of a program. The parser makes it, and the resolver fills in what each name means.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <variant>

#include "language/source.h"

namespace mind::language {

struct Expression;
struct Operation;
using Child = std::unique_ptr<Expression>;

/// `f32`, `Tensor<f32, ?, 10>`, or `(A, B)`.
struct Type {
  struct Extent {
    /// Null for a dynamic one, whose name is empty for a bare `?`.
    Child fixed;
    std::string name = {};
  };

  Span where;
  /// None for a tuple.
  std::optional<DType> dtype = {};
  std::vector<Extent> extents = {};
  std::vector<Type> parts = {};
};

struct Variable {
  std::string name;
  Span where;
  std::optional<Type> type = {};
  /// Among its item's.
  size_t slot = 0;
};

struct Literal {
  std::variant<int64_t, double, std::string> value;
};

/// `?` as a value. It counts those before it in its list.
struct DynamicExtent {
  size_t ordinal = 0;
};

struct Name {
  enum class Meaning : uint8_t { unknown, local, item, extent, constant, parameters, training };

  std::string text;
  Meaning meaning = Meaning::unknown;
  /// A local's slot, or an item's position.
  size_t index = 0;
};

/// In brackets, or in parentheses.
struct List {
  std::vector<Expression> items;
};

/// Also an operator, an index or a method.
struct Call {
  enum class Meaning : uint8_t { unknown, operation, function, grad, load, save };

  std::string name;
  /// For each, its parameter's name, if that is given.
  std::vector<std::string> labels;
  std::vector<Expression> arguments;
  /// Whether it is written as a sign, which no function of the program can stand in for.
  bool is_operator = false;

  Meaning meaning = Meaning::unknown;
  const Operation* operation = nullptr;
  size_t function = 0;
  /// For each argument, the position of its parameter.
  std::vector<size_t> places = {};
};

struct If {
  /// The last may be null.
  Child condition, then, otherwise;
};

struct Block {
  std::vector<Expression> statements;
};

struct Let {
  /// Several take a list apart.
  std::vector<Variable> variables;
  Child value;
};

struct Assignment {
  Name target;
  Child value;
};

struct For {
  Variable variable;
  /// `items`, or from `items` up to `stop`.
  Child items, stop, body;
};

struct Expression {
  Span where;
  std::variant<Literal, DynamicExtent, Name, List, Call, If, Block, Let, Assignment, For> form;
};

/// What stands at the top level.
struct Item {
  enum class Kind : uint8_t { parameter, input, let, function, statement };

  Kind kind;
  /// A statement has no name. A function's type is that of its result.
  Variable declared;
  /// Null for an input, and for a parameter without an initialiser.
  Child value = {};
  std::vector<Variable> arguments = {};
  bool takes_gradients = false;

  // From the resolver.
  size_t slot_count = 0;
  /// What it refers to directly.
  std::set<size_t> uses = {};
  std::vector<const Expression*> loads = {};
  /// With those of all that it uses.
  std::set<std::string> capabilities = {};
  /// Whether it depends on an input, a parameter or `training`, or saves; else it is the same in every call.
  bool varies = false;
  bool needs_inputs = false, is_cyclic = false;
};

struct Syntax {
  std::string module;
  std::vector<Item> items;
  /// Of the items, each after those that it uses.
  std::vector<size_t> order = {};
  std::vector<const Call*> saves = {};
};

}  // namespace mind::language
