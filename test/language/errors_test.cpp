// What is said about faulty programs.
#include "language/programs.h"

namespace {

using namespace mind;
using namespace checks;

std::string repeated(const std::string& part, int count) {
  std::string whole;
  while (count-- > 0) whole += part;
  return whole;
}

TEST_CASE("language: an error has its place, its line with a caret, both extents and a hint") {
  constexpr const char* text =
      "\xef\xbb\xbfparam w: Tensor<f32, 256, 784>\r\n"
      "fn forward(x: Tensor<f32, ?, 784>) {\r\n"
      "\t/* é */ relu(matmul(x, w))\r\n"
      "}\r\n";
  const Stats before = stats();
  std::string message;
  try {
    (void)parse_source(text, {}, "net.mind");
  } catch (const ShapeError& error) {
    message = error.what();
  }
  const size_t end_of_line = message.find('\n');
  INFO(message);
  CHECK(message.starts_with("net.mind:3:15: error: matmul"));
  for (const char* extent : {"784", "256"}) CHECK(message.find(extent) < end_of_line);
  CHECK(message.substr(end_of_line + 1) ==
        "    3 |     /* é */ relu(matmul(x, w))\n"
        "      |                  ^~~~~~~~~~~~\n"
        "      = hint: 'w' is Tensor<f32, 256, 784>; did you mean Tensor<f32, 784, 256>?");
  CHECK(stats().kernels_launched == before.kernels_launched);
}

TEST_CASE("language: each kind of fault is one error, at its place") {
  struct Case {
    /// `$` marks the place.
    std::string text;
    const char *message, *hint = "";
  };
  const std::vector<Case> cases = {
      {"let a = 1 $# no", "no meaning here", "begins with //"},
      {"let $é = 1", "no meaning here", "ASCII"},
      {"1 $/* open", "comment never ends"},
      {"load($\"open)", "doesn't end on its line"},
      {R"(load("C:$\data"))", "escape is unknown"},
      {"$12abc", "no number"},
      {"$99999999999999999999", "out of range"},
      {"let a = (1 + $)", "expected an expression, but found ')'"},
      {"fn forward() ${ 1", "never closed"},
      {"fn forward() { $return 1 }", "no 'return'"},
      {"fn forward(x: $float) { x }", "expected a type"},
      {"let x = $input()", "needs a type"},
      {"let a = 1 $a = 2", "belong in a function"},
      {"let a = 1 let $a = 2", "declared twice"},
      {"let scores = 1 $scoers + 1", "no value named 'scoers'", "did you mean 'scores'?"},
      {"$sofmax(ones([2]))", "no function named", "did you mean 'softmax'?"},
      {"$matmul(ones([2]))", "needs the argument 'b'", "matmul(a, b)"},
      {"sum(ones([2]), axes = $0)", "no argument named 'axes'"},
      {"softmax(ones([2]), $1.5)", "'axis' must be a whole number, not a real number"},
      {"fn $f(x) { f(x) } 1", "in terms of itself"},
      {"ones([2]) $+ ones([3])", "[3]", "did you mean Tensor<f32, 2>?"},
      {"$tensor([[1, 2], [3]])", "rows differ"},
      {"let a: $Tensor<f32, 2, 3> = ones([3, 2])", "axis 0 is 3, not 2", "did you mean Tensor<f32, 3, 2>?"},
      {"fn forward(x: Tensor<f32, ?, 4>) -> Tensor<f32, ?, 5> { $x }", "axis 1 is 4, not 5"},
      {"fn forward(x: Tensor<i64, 4>) -> Tensor<f32, 4> { $x }", "is Tensor<i64, 4>, but is declared", "cast()"},
      {"fn f(x: Tensor<f32, 3>) { x } f($ones([4]))", "the argument 'x' of f"},
      {"fn forward(x: Tensor<f32, ?, 4>) { x $+ ones([3, 4]) }", "[3, 4]"},
      {"param w: $Tensor<f32, ?> 1", "cannot have a dynamic extent"},
      {"param w: Tensor<f32, $-1> 1", "at least 0"},
      {"param w = 1.0 fn forward() { $w = 2.0 }", "only in a @grad function"},
      {"param w = 1.0 fn forward() { $grad(w, w) }", "only in a @grad function"},
      {"param w = ones([2]) @grad fn forward() { $w = ones([3]) }", "cannot be assigned Tensor<f32, 3>"},
      {"fn forward(x: Tensor<f32, 2>) { if x $> 0 then x else x }", "[2]"},
      {"fn forward(x: f32) { if x > 0 then ones([2]) else $ones([3]) }", "the branches differ"},
      {"fn forward(x: f32) { let a = x if x > 0 { $a = -x } a }", "in a branch that depends on a tensor"},
      {"fn forward(x: Tensor<f32, ?n>) { for i in $0..n { } x }", "a constant"},
      {"fn forward() { 1 } fn unused(x: Tensor<f32, 2>) { $matmul(x, ones([3])) }", "matmul"},
      {"fn forward() { for i in $0..100000 { } 1 }", "may have 65536 rounds"},
  };
  for (const Case& each : cases) {
    const size_t column = each.text.find('$');
    const std::vector<SourceError> errors = errors_in(std::string(each.text).erase(column, 1));
    INFO(each.text, " gave ", errors.size(), ": ", errors.empty() ? "" : errors[0].message + "; " + errors[0].hint);
    REQUIRE(!errors.empty());
    CHECK(errors.size() == 1);
    CHECK(errors[0].column == column + 1);
    CHECK(errors[0].message.find(each.message) != std::string::npos);
    CHECK(errors[0].hint.find(each.hint) != std::string::npos);
  }
}

TEST_CASE("language: several errors come in one run, and none follows from another") {
  const auto lines_of = [](std::string_view text) {
    std::vector<int> lines;
    for (const SourceError& error : errors_in(text)) lines.push_back(error.line);
    return lines;
  };
  CHECK(lines_of("fn f() {\n let a = ) \n let b = 2 \n let = 3 \n}\n param w: Tensor<> \n fn g( {}") ==
        std::vector{2, 4, 6, 7});
  CHECK(lines_of(R"(fn forward(x: Tensor<f32, ?, 4>) {
                      let a = matmul(x, ones([5, 2]))
                      let b = relu(a) + a
                      let c: Tensor<f32, 3> = unknown(x)
                      for i in 0..9 { c + ones([4]) }
                    })") == std::vector{2, 4, 5});
  CHECK(errors_in(repeated("missing;", 100)).size() == 20);
}

TEST_CASE("language: nesting and size have limits") {
  const Runtime runtime(interpreter());
  const std::vector<std::pair<std::string, std::string>> nestings = {
      {"(", ")"}, {"{", "}"}, {"-", ""}, {"1 + ", ""}, {"abs(", ")"}, {"", ".abs()"}, {"if true then ", " else 0"}};
  for (const auto& nesting : nestings) {
    const auto nested = [&](int depth) {
      return repeated(nesting.first, depth) + "1" + repeated(nesting.second, depth);
    };
    CAPTURE(nesting.first);
    CHECK(errors_in(nested(100)).empty());
    CHECK_FAILS(parse_source(nested(100'000)), FormatError, "nested more than 256 deep");
  }
  CHECK_FAILS(parse_source("let a: " + repeated("(", 100'000)), FormatError, "nested more than 256 deep");
  CHECK_FAILS(parse_source(std::string((16 << 20) + 1, ' ')), FormatError, "longer than");
  CHECK_FAILS(parse_source(repeated("1;", 10'001)), FormatError, "10000 items");
  CHECK_FAILS(parse_source("{ let a = [1] for i in 0..99 { a = [a, a] } 1 }"), LimitError, "a list may hold");
  std::string calls = "fn f0(x) { x }";
  for (int i = 1; i <= 1000; ++i) calls += "fn f" + std::to_string(i) + "(x) { f" + std::to_string(i - 1) + "(x) }";
  CHECK_FAILS(parse_source(calls + "f1000(1)"), LimitError, "may be 512 deep");
  CHECK_FAILS(parse_source(std::string("\xff\xfe"
                                       "1\0",
                                       4)),
              FormatError, "UTF-16");
  CHECK_FAILS(parse_source(""), Error, "there is no function 'forward'");
  CHECK_FAILS(parse_source(digits_program, {.function = "train"}), Error, "its functions are forward, train_step");
}

}  // namespace
