// Nodes, the printer and the verifier.
#include <doctest/doctest.h>

#include "mind/error.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/pattern.h"
#include "uop/print.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"
#include "uop/tensors.h"
#include "uop/verify.h"

namespace mind::uop {
namespace {

UOp input(int64_t rows, int64_t columns) {
  return make(Op::Input, f32, {tuple({index(rows), index(columns)})}, Slot{0});
}
UOp buffer(bool written) { return make(Op::Buffer, f32, {index(8)}, Binding{written ? 0 : 1, written}); }

/// Stores `change` of each element.
UOp map(Axis axis, const std::function<UOp(const UOp&)>& change) {
  const UOp i = range(axis, index(8)), always = boolean(true);
  return nest({i}, {store(buffer(true), i, change(load(buffer(false), i, always)), always)});
}

void check_refused(const UOp& root, Level level, const char* reason) {
  CHECK_THROWS_WITH_AS(verify(root, level, "a pass"), doctest::Contains(reason), Error);
}

TEST_CASE("equal graphs are one node") {
  const UOp x = operand(f32, 0);
  CHECK(x * 2 + 1 == operand(f32, 0) * 2 + 1);
  CHECK(x + 1 != operand(f64, 0) + 1);
  CHECK(constant(f32, 0.0) != constant(f32, -0.0));
  CHECK(literal(f32, 0x7fc00000) == literal(f32, 0x7fc00000));
  const auto value = [] { return make(Op::Value, f32, {tuple({})}, Identity{std::make_shared<Object>()}); };
  CHECK(value() != value());
}

TEST_CASE("a node lives only as long as something refers to it") {
  auto object = std::make_shared<Object>();
  const std::weak_ptr<Object> watched = object;
  UOp node = -make(Op::Value, f32, {tuple({})}, Identity{std::move(object)});
  CHECK_FALSE(watched.expired());
  node = {};
  CHECK(watched.expired());
}

TEST_CASE("a deep graph is walked, rewritten, printed and freed") {
  constexpr size_t depth = 100'000;
  const UOp x = operand(f32, 0);
  UOp chain = x;
  for (size_t i = 0; i < depth; ++i) chain = -chain;
  CHECK(topological_order(chain).size() == depth + 1);
  CHECK(to_string(chain).size() > depth);
  CHECK(simplify(chain) == x);
}

TEST_CASE("substitution doesn't search its own replacements") {
  const UOp x = operand(f32, 0), y = operand(f32, 1);
  CHECK(substitute(x - y, {{x, y}, {y, x}}) == y - x);
}

TEST_CASE("rules that undo each other are reported") {
  using namespace patterns;
  const Rules rules({{"swap", x - y, y - x}});
  CHECK_THROWS_WITH_AS(rewrite(operand(f32, 0) - operand(f32, 1), rules), doctest::Contains("loop"), Error);
}

TEST_CASE("the printer writes indices in place, and a line for anything else") {
  const UOp n = make(Op::Symbol, {}, Variable{"n", 0, 1, 9});
  CHECK(shape_string({index(32), (n + 1) * 2, n - (n - 3)}) == "[32, (n + 1) * 2, n - (n - 3)]");
  CHECK(to_string(input(2, 3) * 0.5) ==
        "%0: f32[2, 3] = Input{0}((2, 3))\n"
        "%1: f32[2, 3] = Mul(%0, 0.5)\n");
}

TEST_CASE("the verifier refuses bad tensor graphs") {
  const UOp x = input(2, 3);
  CHECK_NOTHROW(verify(contract(x, transpose(x)), Level::tensor, "a pass"));
  check_refused(x + transpose(x), Level::tensor, "after a pass: Add: operands differ in shape");
  check_refused(x + cast(x, f64), Level::tensor, "differ in type");
  check_refused(reshape(x, {index(5)}), Level::tensor, "changes the number of elements");
  check_refused(broadcast(x, {index(4), index(3)}), Level::tensor, "stretches");
  check_refused(contract(x, x), Level::tensor, "don't fit");
  check_refused(buffer(true), Level::tensor, "belongs in a kernel");
}

TEST_CASE("the verifier refuses bad kernels") {
  const UOp one = constant(f32, 1), always = boolean(true), i = range({0}, index(8));
  check_refused(store(buffer(true), i, one, always), Level::kernel, "not bound");
  check_refused(store(buffer(false), index(0), one, always), Level::kernel, "stores to an input");
  check_refused(map({0}, [](const UOp& x) { return cast(x, f64); }), Level::kernel, "stores another type");
  check_refused(loop(i, {one}, {carried(i, 0, f32) + one}), Level::kernel, "a parallel loop carries");
  check_refused(input(2, 3), Level::kernel, "belongs in a tensor graph");
}

TEST_CASE("the verifier refuses what renderers cannot print") {
  const auto negate = [](const UOp& x) { return -x; };
  const UOp exponential = map({0}, [](const UOp& x) { return unary(Op::Exp, x); });
  CHECK_NOTHROW(verify(map({0}, negate), Level::lowered, "a pass"));
  CHECK_NOTHROW(verify(exponential, Level::kernel, "a pass"));
  check_refused(exponential, Level::lowered, "was not lowered");
  check_refused(map({0, Role::parallel, Mode::vector}, negate), Level::lowered, "not a plain loop");
  check_refused(splat(operand(f32, 0), 4) + 1, Level::lowered, "mixes widths");
}

}  // namespace
}  // namespace mind::uop
