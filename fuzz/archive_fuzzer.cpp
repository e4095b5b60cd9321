// The values of the disk cache's entries, which lie behind its checksum. The first byte says which kind.
#include "jit/archive.h"

#include "codegen/codegen.h"
#include "mind/error.h"
#include "target.h"
#include "uop/build.h"

namespace fuzz {
namespace {

using namespace mind;
using exec::Reader, exec::Writer;

/// What was read must come back the same from being written.
template <class... Values>
void read_twice(std::string_view bytes) {
  std::tuple<Values...> first, second;
  Reader{bytes}(first);
  const std::string written = Writer()(first).bytes();
  try {
    Reader{written}(second);
  } catch (const Error& error) {
    require(false, error.what());
  }
  require(Writer()(second).bytes() == written, "an archive reads as it was written");
}

void parse_archive(std::string_view input) {
  if (input.empty()) throw Error("it is empty");
  const std::string_view bytes = input.substr(1);
  if (input[0] == 't') return read_twice<codegen::Answers, bool, int>(bytes);
  if (input[0] == 'g') return read_twice<uop::UOp>(bytes);
  read_twice<std::string, uop::UOps, uop::UOp, std::array<int, 2>, std::vector<uop::TileBox>, double>(bytes);
}

uop::UOps sample_graphs() {
  using namespace uop;
  const UOp length = make(Op::Symbol, {}, Variable{"n", 0, 1, 512});
  const UOp buffer = make(Op::Buffer, f32, {length}, Binding{0, true});
  const UOp counter = make(Op::Range, {length}, Axis{3}), zero = literal(f32, 0);
  const UOp loaded = make(Op::Load, {f32, 4}, {buffer, counter, counter < 7});
  const UOp sum = make(Op::Carried, f32, {counter}, Slot{0}) + make(Op::Extract, {loaded}, Slot{1});
  const UOp place = make(Op::Place, {}, Position{Position::block, 9});
  return {buffer,
          (length + 31) / 32 % place,
          make(Op::Number, i32, {}, Slot{2}),
          get(make(Op::Loop, {counter, tuple({zero}), tuple({sum}), tuple({})}), 0),
          get(make(Op::Tree, {counter, tuple({}), tuple({zero})}), 0),
          make(Op::Swap, {loaded, loaded}, Permutation{{0, 5}}),
          make(Op::If, {~(length < 3), -length, (length ^ place) >> 2}),
          make(Op::Machine, u32, {make(Op::Scratch, f16, {}, Allocation{1, Space::workgroup, 8})}, Intrinsic{}),
          make(Op::Function, {make(Op::Cast, u8, {make(Op::Lanes, {i32, 8}, {})})}, Named{"f", {1}})};
}

Strings archive_seeds() {
  const uop::UOps graphs = sample_graphs();
  const std::vector<uop::TileBox> boxes = {{2, {64, 8}}};
  Strings seeds = {
      "t" + Writer()(codegen::Answers{{"tile", 8}, {"unroll", -1}}, true, 100).bytes(),
      "s" + Writer()(std::string("add"), uop::UOps{graphs[0], graphs[2]}, graphs[1], std::array{32, 1}, boxes, 1.5)
                .bytes()};
  for (const uop::UOp& graph : graphs) seeds.push_back("g" + Writer()(graph).bytes());
  return seeds;
}

Strings archive_words() {
  return {Writer()(INT64_MIN).bytes(), Writer()(INT64_MAX).bytes(),   Writer()(INT32_MIN).bytes(),
          Writer()(INT32_MAX).bytes(), Writer()(int64_t{-1}).bytes(), Writer()(uop::index(1)).bytes().substr(8)};
}

const Registration archive_target("archive", {parse_archive, archive_seeds, archive_words, 1024});

}  // namespace
}  // namespace fuzz
