// The operators, and their named forms. Of numbers alone they give numbers, so that these can be extents and axes.
#include <cmath>

#include "language/operation.h"
#include "mind/elementwise.h"
#include "mind/error.h"
#include "mind/indexing.h"
#include "support/format.h"

namespace mind::language {
namespace {

bool is_constant(const Value& value) {
  return value.is_number() && !(value.as<Dim>() && value.as<Dim>()->is_symbolic());
}

template <class T>
T side(const Value& value, size_t place) try {
  return convert<T>(value);
} catch (const WrongKind& wrong) {
  throw WrongArgument{place, wrong.wanted};
}

/// The library wants a tensor on one side.
template <class Function>
Value on_tensors(const Value& a, const Value& b, Function function) {
  const Operand left = a.is_number() && b.is_number() ? side<Tensor>(a, 0) : side<Operand>(a, 0);
  return {function(left, side<Operand>(b, 1))};
}

template <class Function>
Value arithmetic(const Value& a, const Value& b) {
  if (a.as<Dim>() && b.as<Dim>()) return {Function()(*a.as<Dim>(), *b.as<Dim>())};
  if (is_constant(a) && is_constant(b)) return {Function()(convert<double>(a), convert<double>(b))};
  return on_tensors(a, b, Function());
}

template <class Function>
Value comparison(const Value& a, const Value& b) {
  if (!is_constant(a) || !is_constant(b)) return on_tensors(a, b, Function());
  return {a.as<Dim>() && b.as<Dim>() ? Function()(convert<int64_t>(a), convert<int64_t>(b))
                                     : Function()(convert<double>(a), convert<double>(b))};
}

/// Whole numbers stay so if they divide.
Value quotient(const Value& a, const Value& b) {
  const Dim *top = a.as<Dim>(), *bottom = b.as<Dim>();
  const bool is_exact =
      top != nullptr && bottom != nullptr && *bottom != 0 && !bottom->is_symbolic() && *top % *bottom == 0;
  if (is_exact) return {*top / *bottom};
  if (is_constant(a) && is_constant(b)) return {convert<double>(a) / convert<double>(b)};
  return on_tensors(a, b, std::divides());
}

Value indexed(const Value& x, const Value& position) {
  if (!x.as<Items>())
    return {position.as<Tensor>() ? take(side<Tensor>(x, 0), *position.as<Tensor>())
                                  : side<Tensor>(x, 0).select(0, side<Dim>(position, 1))};
  const int64_t count = std::ssize(**x.as<Items>()), wanted = side<int64_t>(position, 1);
  if (wanted < -count || wanted >= count)
    support::fail<IndexError>("there is no item {} in a list of {}", wanted, count);
  return (**x.as<Items>())[wanted < 0 ? wanted + count : wanted];
}

}  // namespace

void define_arithmetic(Operations& table) {
  using Given = const Value&;
  table.define("add add_scalar", "a, b", arithmetic<std::plus<>>);
  table.define("sub sub_scalar", "a, b", arithmetic<std::minus<>>);
  table.define("mul mul_scalar", "a, b", arithmetic<std::multiplies<>>);
  table.define("div div_scalar", "a, b", quotient);
  table.define("mod", "a, b", [](Given a, Given b) {
    return a.as<Dim>() && b.as<Dim>() ? Value{*a.as<Dim>() % *b.as<Dim>()} : on_tensors(a, b, std::modulus());
  });
  table.define("floor_div", "a, b", [](Given a, Given b) {
    return a.as<Dim>() && b.as<Dim>() ? Value{*a.as<Dim>() / *b.as<Dim>()} : on_tensors(a, b, floor_div);
  });
  table.define("neg", "x", [](Given x) {
    return x.as<Dim>() ? Value{-*x.as<Dim>()} : x.as<double>() ? Value{-*x.as<double>()} : Value{-side<Tensor>(x, 0)};
  });
  // Unlike other functions of the C library, this one gives the same bits everywhere.
  table.define("sqrt", "x", [](Given x) {
    return is_constant(x) ? Value{std::sqrt(convert<double>(x))} : Value{sqrt(side<Tensor>(x, 0))};
  });

  table.define("eq", "a, b", comparison<std::equal_to<>>);
  table.define("ne", "a, b", comparison<std::not_equal_to<>>);
  table.define("lt", "a, b", comparison<std::less<>>);
  table.define("le", "a, b", comparison<std::less_equal<>>);
  table.define("gt", "a, b", comparison<std::greater<>>);
  table.define("ge", "a, b", comparison<std::greater_equal<>>);
  table.define("logical_and", "a, b", [](Given a, Given b) {
    return a.as<bool>() && b.as<bool>() ? Value{*a.as<bool>() && *b.as<bool>()} : on_tensors(a, b, logical_and);
  });
  table.define("logical_or", "a, b", [](Given a, Given b) {
    return a.as<bool>() && b.as<bool>() ? Value{*a.as<bool>() || *b.as<bool>()} : on_tensors(a, b, logical_or);
  });
  table.define("logical_not", "x",
               [](Given x) { return x.as<bool>() ? Value{!*x.as<bool>()} : Value{logical_not(side<Tensor>(x, 0))}; });
  table.define("index", "x, position", indexed);
}

}  // namespace mind::language
