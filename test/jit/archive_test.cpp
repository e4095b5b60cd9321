// Archives that are damaged or too large.
#include "jit/archive.h"

#include <doctest/doctest.h>
#include <sys/mman.h>

#include "io/memory_cap.h"
#include "mind/error.h"
#include "uop/build.h"

namespace mind::exec {
namespace {

template <class Value>
Value read_back(std::string_view bytes) {
  Value value{};
  Reader{bytes}(value);
  return value;
}

/// One node of a graph, without a payload.
std::string node_bytes(uop::Op op, const std::vector<uint32_t>& sources, DType dtype = f32, int lanes = 1) {
  return Writer()(op, dtype, static_cast<decltype(uop::Type::lanes)>(lanes), uint8_t{0}, sources).bytes();
}

TEST_CASE("archive: what no Writer would write is an error") {
  using enum uop::Op;
  const std::string first = Writer()(size_t{2}).bytes() + Writer()(uop::literal(f32, 1)).bytes().substr(8);
  CHECK(read_back<uop::UOp>(first + node_bytes(Add, {0, 0})).is(Add));
  for (const std::string& node :
       {node_bytes(Add, {0}), node_bytes(Add, {0, 1}), node_bytes(Add, {0, 0}, f32, 0), node_bytes(Const, {}),
        node_bytes(Cast, {0}, static_cast<DType>(99)), node_bytes(static_cast<uop::Op>(255), {0}), node_bytes(Get, {0}),
        node_bytes(Reshape, {0, 0}), node_bytes(Range, {0}), node_bytes(Loop, {0, 0, 0, 0}), node_bytes(Load, {})}) {
    CHECK_THROWS_WITH_AS(read_back<uop::UOp>(first + node), doctest::Contains("a node that cannot be read"), Error);
  }
  CHECK_THROWS_WITH_AS(read_back<uop::UOp>(Writer()(size_t{0}).bytes()), doctest::Contains("no node"), Error);
  CHECK_THROWS_WITH_AS(read_back<bool>("\2"), doctest::Contains("neither 0 nor 1"), Error);
}

TEST_CASE("archive: a number whose greatest value is below its least is an error") {
  using namespace uop;
  const auto symbol = [](int64_t most) { return make(Op::Symbol, {}, Variable{"n", 0, 1, most}); };
  CHECK(read_back<UOp>(Writer()(symbol(1)).bytes()) == symbol(1));
  for (const UOp& empty : {symbol(0), symbol(INT64_MIN), make(Op::Place, {}, Position{Position::block, INT64_MIN})}) {
    CHECK_THROWS_WITH_AS(read_back<UOp>(Writer()(empty).bytes()), doctest::Contains("cannot be read"), Error);
  }
}

TEST_CASE("limits: the length and the items of an archive, whose graphs may be of any depth") {
  const files::MemoryCap cap;
  constexpr size_t length = (1 << 28) + 1;
  void* zeros = mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK_THROWS_WITH_AS(Reader({static_cast<char*>(zeros), length}), doctest::Contains("longer than 268435456"), Error);
  munmap(zeros, length);
  using Lists = std::vector<std::vector<char>>;
  const std::string half = Writer()(size_t{1} << 21).bytes();
  CHECK_THROWS_WITH_AS(read_back<Lists>(half + Writer()((size_t{1} << 21) + 1).bytes()),
                       doctest::Contains("more than 4194304 items"), Error);

  constexpr uint32_t depth = 200'000;
  std::string chain = Writer()(size_t{depth + 1}).bytes() + Writer()(uop::literal(f32, 1)).bytes().substr(8);
  for (uint32_t place = 0; place < depth; ++place) chain += node_bytes(uop::Op::Sqrt, {place});
  CHECK(Writer()(read_back<uop::UOp>(chain)).bytes().size() == chain.size());
}

}  // namespace
}  // namespace mind::exec
