// The expected texts are NumPy's.
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

Tensor doubles(const std::vector<double>& data) { return tensor(data, {-1}); }

}  // namespace

TEST_CASE("print: floats") {
  CHECK(printed(tensor({1., 2.5, -3.})) == "[ 1.   2.5 -3. ]");
  CHECK(printed(tensor({0.1, 1 / 3.})) == "[0.1        0.33333334]");
  CHECK(printed(doubles({1 / 3., 2})) == "[0.33333333 2.        ]");
  CHECK(printed(tensor({0.1, 3.14, 100.}).cast(f16)) == "[  0.1    3.14 100.  ]");
  CHECK(printed(tensor({1e-4, 1e-3})) == "[0.0001 0.001 ]");
  CHECK(printed(tensor({0., -0.})) == "[ 0. -0.]");
  CHECK(printed(tensor({not_a_number, 1.5, -inf})) == "[ nan  1.5 -inf]");
}

TEST_CASE("print: scientific notation") {
  CHECK(printed(tensor({1e-5, 1.})) == "[1.e-05 1.e+00]");
  CHECK(printed(tensor({1., 2000.})) == "[1.e+00 2.e+03]");
  CHECK(printed(tensor({1.1, 1.2345678e-5, 1 / 3.})) == "[1.1000000e+00 1.2345678e-05 3.3333334e-01]");
  CHECK(printed(tensor({0.1, 1.0000001e-5, 10.0000105})) == "[1.00000001e-01 1.00000007e-05 1.00000105e+01]");
  CHECK(printed(doubles({1e100, 1e-5})) == "[1.e+100 1.e-005]");
  CHECK(printed(doubles({not_a_number, 1e10})) == "[   nan 1.e+10]");
}

TEST_CASE("print: scalars") {
  CHECK(printed(tensor(2.0)) == "2.0");
  CHECK(printed(tensor(1 / 3.)) == "0.33333334");
  CHECK(printed(tensor(1e-7)) == "1e-07");
  CHECK(printed(tensor(std::vector{1 / 3.}, {})) == "0.3333333333333333");
  CHECK(printed(tensor(std::vector{1e20}, {})) == "1e+20");
  CHECK(printed(tensor(-7)) == "-7");
  CHECK(printed(tensor(UINT64_MAX)) == "18446744073709551615");
  CHECK(printed(tensor(true)) == "True");
}

TEST_CASE("print: layout") {
  CHECK(printed(zeros({2, 0})) == "[]");
  CHECK(printed(tensor({true, true})) == "[ True  True]");
  CHECK(printed(arange(8).reshape({2, 2, 2})) == "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
  CHECK(printed(arange(30) / 4) ==
        "[0.   0.25 0.5  0.75 1.   1.25 1.5  1.75 2.   2.25 2.5  2.75 3.   3.25\n"
        " 3.5  3.75 4.   4.25 4.5  4.75 5.   5.25 5.5  5.75 6.   6.25 6.5  6.75\n"
        " 7.   7.25]");
}

TEST_CASE("print: a large tensor loses its middle, which is never computed") {
  CHECK(printed(arange(2000)) == "[   0    1    2 ... 1997 1998 1999]");
  CHECK(printed(ones({int64_t{1} << 40})) == "[1. 1. 1. ... 1. 1. 1.]");
  CHECK(printed(arange(1600).reshape({40, 40})) ==
        "[[   0    1    2 ...   37   38   39]\n"
        " [  40   41   42 ...   77   78   79]\n"
        " [  80   81   82 ...  117  118  119]\n"
        " ...\n"
        " [1480 1481 1482 ... 1517 1518 1519]\n"
        " [1520 1521 1522 ... 1557 1558 1559]\n"
        " [1560 1561 1562 ... 1597 1598 1599]]");
}
