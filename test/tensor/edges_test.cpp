// The table in docs/semantics.md, but for the rows that need a process of their own.
#include <bit>
#include <clocale>
#include <locale>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

BACKEND_TEST("edges: equal parameters have their own identities") {
  const Tensor five = tensor(5.0), p = param(five), q = param(five);
  const std::vector<Tensor> gradients = grad(2 * p + 7 * q, {p, q});
  CHECK(values(gradients[0]) == exactly({2}));
  CHECK(values(gradients[1]) == exactly({7}));
}

BACKEND_TEST("edges: a lazy read doesn't see a later write") {
  for (const bool target_first : {false, true}) {
    const Tensor x = tensor({3., 4., 5.}), y = 2 * x;
    x.assign(zeros({3}));
    if (target_first) x.realize();
    CHECK(values(y) == exactly({6, 8, 10}));
    CHECK(values(x) == exactly({0, 0, 0}));
  }
}

BACKEND_TEST("edges: a kernel may read its own target") {
  const auto symmetrize = [](Tensor m) { m.assign(m + m.transpose(0, 1)); };
  const Tensor small = tensor({{1., 2.}, {3., 4.}});
  symmetrize(small);
  CHECK(values(small) == exactly({2, 5, 5, 8}));

  const Tensor eager = sample_f32({67, 67}, 1), traced = sample_f32({67, 67}, 1);
  symmetrize(eager);
  jit(symmetrize)(traced);
  CHECK(values(traced) == values(eager));
}

BACKEND_TEST("edges: crossed assignments") {
  const auto cross = [](Tensor a, Tensor b) {
    const Tensor t = 3 * a;
    a.assign(b + 1);
    b.assign(t);
  };
  for (const bool traced : {false, true}) {
    const Tensor a = tensor({2.}), b = tensor({10.});
    traced ? jit(cross)(a, b) : cross(a, b);
    CHECK(values(a) == exactly({11}));
    CHECK(values(b) == exactly({6}));
  }
}

BACKEND_TEST("edges: replay doesn't overwrite an output") {
  const auto triple = jit([](Tensor x) { return 3 * x; });
  std::vector<Tensor> results;
  for (int i = 1; i <= 5; ++i) results.push_back(triple(tensor({i})));
  CHECK(values(concat(results)) == exactly({3, 6, 9, 12, 15}));
}

BACKEND_TEST("edges: an output may be fed back as an input") {
  const auto slide = [](Tensor window, Tensor row) { return concat({window.slice(0, 1, 3), row}); };
  const auto traced = jit(slide);
  const auto in_place = jit([&](Tensor window, Tensor row) { window.assign(slide(window, row)); });
  Tensor expected = zeros({3, 20011}), fed = zeros({3, 20011});
  const Tensor assigned = zeros({3, 20011});
  for (unsigned step = 0; step < 5; ++step) {
    const Tensor row = sample_f32({1, 20011}, step);
    expected = slide(expected, row).realize();
    fed = traced(fed, row);
    in_place(assigned, row);
  }
  CHECK(values(fed) == values(expected));
  CHECK(values(assigned) == values(expected));
}

BACKEND_TEST("edges: a host read isn't baked into a trace") {
  CHECK_FAILS(jit([](Tensor x) { return x * sum(x).item<float>(); })(ones({2})), TraceError, "while tracing");
}

BACKEND_TEST("edges: random state isn't frozen in a trace") {
  const auto draw = [] { return rand({4}) + randn({4}); };
  const auto traced = jit(draw);
  std::vector<Values> expected;
  manual_seed(7);
  for (int i = 0; i < 5; ++i) expected.push_back(values(draw()));
  CHECK(expected[0] != expected[1]);
  manual_seed(7);
  for (const Values& wanted : expected) CHECK(values(traced()) == wanted);
}

BACKEND_TEST("edges: floats don't obey real-number algebra") {
  const auto check = [](auto function, const Tensor& x, const Values& expected) {
    CHECK(values(function(x)) == expected);
    CHECK(values(jit(function)(x)) == expected);  // where numbers are constants, which rules can see
  };
  check([](Tensor x) { return x * 0; }, tensor({inf, not_a_number, -3.}), exactly({not_a_number, not_a_number, -0.}));
  check([](Tensor x) { return log(exp(x)); }, tensor({120.}), exactly({inf}));
  check([](Tensor x) { return sqrt(x * x); }, tensor({1e25}), exactly({inf}));
  check([](Tensor x) { return x + 0; }, tensor({-0.}), exactly({0}));
}

BACKEND_TEST("edges: a gather doesn't multiply by a mask") {
  const Tensor x = tensor({-inf, 7., not_a_number});
  CHECK(values(take(x, tensor(1))) == exactly({7}));
  CHECK(values(x[1]) == exactly({7}));
}

BACKEND_TEST("edges: padding doesn't move across an operation") {
  CHECK(values(pad(1 / tensor({2., 4.}), {{1, 1}})) == exactly({0, 0.5, 0.25, 0}));
}

BACKEND_TEST("edges: a cast round trip is kept") {
  CHECK(values(tensor({2049., 70000.}).cast(f16).cast(f32)) == exactly({2048, inf}));
}

BACKEND_TEST("edges: NaN isn't skipped") {
  for (int place = 0; place < 33; ++place) {
    std::vector<float> data(33, 3);
    data[32] = 9, data[place] = NAN;
    const Tensor x = tensor(data, {33});
    CHECK(values(concat({max(x, 0, true), min(x, 0, true)})) == exactly({not_a_number, not_a_number}));
    CHECK(argmax(x).item<int>() == place);
    CHECK(argmin(x).item<int>() == place);
  }
}

BACKEND_TEST("edges: the gradient through where is PyTorch's") {
  const Tensor x = param(tensor({-9., 4.}));
  CHECK(values(grad(sum(where(x > 0, sqrt(x), 3 * x)), x)) == exactly({not_a_number, 0.25}));
}

BACKEND_TEST("edges: division rounds down") {
  for (const DType dtype : {i32, i64, f32}) {
    const Tensor a = tensor({-9, 9}).cast(dtype).realize(), b = tensor({4, -4}).cast(dtype).realize();
    CHECK(values(concat({floor_div(a, b), a % b})) == exactly({-3, -3, 3, -3}));
  }
}

BACKEND_TEST("edges: integer division raises no signal") {
  const Tensor a = tensor(std::vector{7, INT32_MIN}, {2}), b = tensor(std::vector{0, -1}, {2});
  CHECK(values(concat({a % b, floor_div(a, b)})) == exactly({0, 0, 0, INT32_MIN}));
  CHECK(values(jit([](Tensor x) { return concat({x % 0, x % -1, floor_div(x, 0)}); })(a)) == values(zeros({6})));
}

BACKEND_TEST("edges: narrow floats have wide accumulators") {
  CHECK(values(sum(ones({1024}, bf16).realize())) == exactly({1024}));
  CHECK(values(mean(full({4096}, 100, f16).realize())) == exactly({100}));
}

BACKEND_TEST("edges: a long sum doesn't drift") {
  CHECK(values(mean(tensor({1.}).expand({1 << 25}))) == exactly({1}));
  CHECK(values(mean(tensor({1., 1.}).expand({1 << 25, 2}), 0)) == exactly({1, 1}));
}

BACKEND_TEST("edges: indices may exceed 32 bits") {
  const Tensor flat = tensor({0, 1, 2, 3, 4, 5, 6}).expand({400'000'000, 7}).reshape({-1});
  CHECK(values(flat.slice(0, -3, flat.size(0))) == exactly({4, 5, 6}));
}

BACKEND_TEST("edges: operands may be empty") {
  CHECK(values(matmul(sample({2, 0}, 1), sample({0, 3}, 2))) == exactly({0, 0, 0, 0, 0, 0}));
  CHECK(values(sum(zeros({0}))) == exactly({0}));
  CHECK_FAILS(max(zeros({0})), ShapeError, "max");
}

namespace {

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

void check_literals(int64_t length) {
  for (const float literal : {1 + 0x1p-23F, 1e-40F, std::numeric_limits<float>::lowest(), INFINITY}) {
    if (is_approximate() && std::fpclassify(literal) == FP_SUBNORMAL) continue;  // WGSL may flush the product
    const auto scale = [literal](Tensor x) { return x * literal; };
    const Tensor x = ones({length}).realize();
    for (const Tensor& product : {scale(x), jit(scale)(x)}) {
      CHECK(std::bit_cast<uint32_t>(product.to_vector<float>()[0]) == std::bit_cast<uint32_t>(literal));
    }
  }
}

}  // namespace

BACKEND_TEST("edges: literals keep their bits, in any locale") {
  check_literals(3);
  const std::locale previous = std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
  std::setlocale(LC_NUMERIC, "de_DE.UTF-8");  // where it is installed
  check_literals(1003);
  CHECK(printed(tensor({1234.5})) == "[1234.5]");
  std::locale::global(previous);
}

BACKEND_TEST("edges: a deep graph needs no deep stack") {
  const auto count = [] {
    Tensor x = zeros({1});
    for (int i = 0; i < 500'000; ++i) x = x + 1;
    return x;
  };
  count();
  CHECK(values(count()) == exactly({500'000}));
}

BACKEND_TEST("edges: a sum of many separate tensors") {
  Tensor total = zeros({1});
  for (int i = 1; i <= 100; ++i) total += tensor({static_cast<float>(i)});
  CHECK(values(total) == exactly({5050}));
}
