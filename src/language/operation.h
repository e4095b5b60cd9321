// The library's functions, as a program calls them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "language/value.h"

namespace mind::language {

struct Operation {
  struct Parameter {
    std::string name;
    std::optional<Value> fallback = {};
    /// Whether it takes all further arguments that have no name, as a list.
    bool takes_the_rest = false;
  };

  /// As the manual has it: `softmax(x, axis = -1)`.
  std::string signature;
  std::vector<Parameter> parameters;
  /// Takes a value for each parameter.
  std::function<Value(std::span<const Value>)> apply;
  bool is_native = false;
};

/// Thrown by `apply`.
struct WrongArgument {
  size_t place;
  const char* wanted;
};

class Operations {
 public:
  /// `names` are separated by spaces. `function` has no captures, and takes what `convert` gives, or an optional of it.
  template <class Function>
  Operation& define(std::string_view names, std::string_view parameters, Function function) {
    return add(names, parameters, adapted(+function));
  }

  const Operation* find(std::string_view name) const;
  const std::map<std::string, Operation, std::less<>>& all() const { return all_; }

 private:
  template <class T>
  static T argument(std::span<const Value> values, size_t place) try {
    if constexpr (requires { T(std::nullopt).has_value(); }) {
      return values[place].as<Nothing>() ? T() : T(convert<typename T::value_type>(values[place]));
    } else {
      return convert<T>(values[place]);
    }
  } catch (const WrongKind& wrong) {
    throw WrongArgument{place, wrong.wanted};
  }

  template <class Result, class... Parameters>
  static decltype(Operation::apply) adapted(Result (*function)(Parameters...)) {
    return [function](std::span<const Value> values) {
      return applied(function, values, std::index_sequence_for<Parameters...>());
    };
  }

  template <class Result, class... Parameters, size_t... places>
  static Value applied(Result (*function)(Parameters...), std::span<const Value> values,
                       std::index_sequence<places...> /*unused*/) {
    // In braces, so that every compiler finds the same wrong argument first.
    return {std::apply(function,
                       std::tuple<std::decay_t<Parameters>...>{argument<std::decay_t<Parameters>>(values, places)...})};
  }

  Operation& add(std::string_view names, std::string_view parameters, const decltype(Operation::apply)& apply);

  std::map<std::string, Operation, std::less<>> all_;
};

const Operations& operations();

/// `x, axis = -1`. A default is one of `constant_named`, a number, or a string without commas.
std::vector<Operation::Parameter> parse_parameters(std::string_view text);
/// `true`, `none`, `inf`, `f32` and so on.
std::optional<Value> constant_named(std::string_view name);

// Each is in a file of its own.
void define_arithmetic(Operations& table);
void define_library(Operations& table);

}  // namespace mind::language
