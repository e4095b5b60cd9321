#include "codegen/opt/limits.h"

#include <algorithm>
#include <bit>

#include "codegen/opt/analysis.h"
#include "mind/error.h"
#include "support/format.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// In all. It bounds the time that compiling takes.
constexpr int64_t most_shortening = 64;

double greatest_extent(const UOp& binder) { return static_cast<double>(extent_of(binder[0]).bounds().max); }

/// How often one thread runs the body of a binder as an iteration of a loop.
double iterations_of(const UOp& binder, const UOps& binders) {
  double count = axis_of(binder).mode == Mode::serial ? greatest_extent(binder) : 0;
  for (const UOp& outer : binders) {
    const Mode mode = axis_of(outer).mode;
    if (depends_on(binder, outer[0]) && (mode == Mode::serial || mode == Mode::unrolled))
      count *= greatest_extent(outer);
  }
  return count;
}

/// The test that ends a loop counts as one more.
double count_iterations(const Block& block) {
  double count = 0;
  for (const auto& step : block.body) {
    if (step->node.is(Op::Loop)) count += greatest_extent(step->node) * (1 + count_iterations(step->blocks[0])) + 1;
  }
  return count;
}

}  // namespace

void shorten_loops(Transformer& transformer, const Target& target) {
  for (int64_t allowed = most_shortening; target.most_iterations > 0 && allowed > 1;) {
    const UOps binders = binders_of(transformer.kernel());
    const auto iterations = [&](const UOp& binder) { return iterations_of(binder, binders); };
    double total = 0;
    for (const UOp& binder : binders) total += iterations(binder);
    // The margin is for the tests that end loops.
    const double excess = 1.5 * total / static_cast<double>(target.most_iterations);
    if (excess <= 1) return;
    const int axis = axis_of(std::ranges::max(binders, {}, iterations)).id;
    const auto wanted =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::min<double>(excess + 1, allowed))));
    const int64_t factor = std::min({wanted, allowed, transformer.extent(axis)});
    const auto inner = transformer.attempt(Split{axis, factor});
    if (!inner || !transformer.attempt(Bind{inner->front(), Mode::unrolled}) || factor < 2) return;
    allowed /= factor;
  }
}

void check_limits(const UOp& kernel, const Program& program, const Target& target) {
  const auto require = [&](double needed, int64_t limit, const char* what) {
    if (limit == 0 || needed <= static_cast<double>(limit)) return;
    support::fail<LimitError>("kernel {} needs {} {}, and {} allows {}", program.name, needed, what,
                              target.architecture, limit);
  };
  for (const UOp& buffer : find_all(kernel, Op::Buffer)) {
    const double bytes = static_cast<double>(buffer[0].bounds().max) * size_of(buffer.dtype());
    require(bytes, target.most_buffer_bytes, "bytes in one tensor");
  }
  const auto is_buffer = [](const UOp& parameter) { return parameter.is(Op::Buffer); };
  require(static_cast<double>(std::ranges::count_if(program.parameters, is_buffer)), target.most_buffers, "buffers");
  require(static_cast<double>(program.scratch_bytes[static_cast<size_t>(Space::workgroup)]), target.workgroup_bytes,
          "bytes of workgroup memory");
  require(count_iterations(program.body), target.most_iterations, "iterations of loops in one thread");
}

}  // namespace mind::codegen
