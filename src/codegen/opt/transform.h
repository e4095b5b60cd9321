// Loop transforms. A kernel's schedule is a list of them: plain data that names axes by id. None changes a bit.
//
// An axis of extent 1 has no loop. Transforms pass over such an axis, so that recipes need no special cases.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "codegen/opt/choices.h"
#include "uop/uop.h"

namespace mind::codegen {

using Axes = std::vector<int>;

/// What a split does where its factor doesn't divide the extent.
enum class Tail : uint8_t {
  mask,    ///< runs the whole last tile, with its accesses masked
  peel,    ///< masks too, but runs the last tile apart, so that the others test nothing
  clamp,   ///< shortens the last tile's inner loop
  shift,   ///< moves the last tile inward, and computes some elements twice
  repeat,  ///< fills the last tile with its last iteration, so that only stores are masked
};

/// The outer part keeps the id. Makes one axis: the inner part.
struct Split {
  int axis;
  int64_t factor;
  Tail tail = Tail::mask;
};

/// Makes one loop, with the outer's id, of two that are directly nested.
struct Merge {
  int outer, inner;
};

/// Puts directly nested parallel loops in this order, outermost first.
struct Reorder {
  Axes axes;
};

/// Peels, unrolls, vectorises or distributes an axis. Unrolling and vectorising reach through the loops inside it.
struct Bind {
  int axis;
  uop::Mode mode;
};

/// Copies a factor of the kernel's product, with whatever computes it, to scratch that is laid out by `axes`.
/// The copy sits in the innermost of the other loops that it depends on. Makes an axis of the copy for each of `axes`.
struct StageFactor {
  int factor;
  Axes axes;
  uop::Space space = uop::Space::thread;
  /// Elements added to the innermost axis, to spread rows over banks or cache sets.
  int64_t padding = 0;
  int slots = 1;
};

/// Moves the ordered loop `axis` outside the parallel `axes`, by keeping what it carries in scratch.
/// Makes an axis for each of `axes`, inside the moved loop.
struct StageSums {
  int axis;
  Axes axes;
};

/// Computes the kernel's product for all of the parallel `axes` before any of its epilogue. Makes an axis for each.
struct StageResult {
  Axes axes;
};

/// Where a factor is a load, keeps in a table the part of its address that moves with `axes`. Makes an axis for each.
struct StageOffsets {
  int factor;
  Axes axes;
};

/// Where a factor is a load, each step of K asks for the memory that is `distance` past its address with the axes
/// `fixed` at their start, and `step` further for each iteration that the loops `walking` have made.
struct Prefetch {
  int factor;
  Axes fixed;
  int64_t distance;
  Axes walking = {};
  int64_t step = 0;
};

/// Computes once, into scratch, a costly value that the parallel `axis` and other passes over the same row all need.
/// Makes one axis, which fills the scratch.
struct StageRow {
  int axis;
};

/// Each step of `during` fetches what that step of `pass` will read and write in the next iteration of `row`.
struct PrefetchRow {
  int row, pass, during;
};

using Transform = std::variant<Split, Merge, Reorder, Bind, StageFactor, StageSums, StageResult, StageOffsets, Prefetch,
                               StageRow, PrefetchRow>;

std::string to_string(const Transform& transform);

/// The transformed kernel, or null if the transform is illegal here. New axes are numbered from `first_new_axis`.
uop::UOp apply(const Transform& transform, const uop::UOp& kernel, int first_new_axis);

/// A kernel, and the transforms that have led to it.
class Transformer {
 public:
  explicit Transformer(uop::UOp kernel, Answers answers = {});

  const uop::UOp& kernel() const { return kernel_; }
  const std::vector<Transform>& transforms() const { return transforms_; }

  /// A decision that the autotuner may take otherwise. The recipe must be legal for each of the alternatives, whatever
  /// its other questions get. Questions of one name get one answer, where it is among their options.
  int64_t choose(std::string_view name, int64_t usual, const std::vector<int64_t>& alternatives) const;
  const std::vector<Question>& questions() const { return choices_->asked; }

  /// The new axes; or nothing, and no change, if the transform is illegal.
  std::optional<Axes> attempt(const Transform& transform);
  /// For transforms that must be legal.
  Axes apply(const Transform& transform);

  /// With a kernel that was built to compute the same.
  void replace(uop::UOp kernel) { kernel_ = std::move(kernel); }

  int split(int axis, int64_t factor, Tail tail = Tail::mask) { return apply(Split{axis, factor, tail})[0]; }
  void bind(int axis, uop::Mode mode) { apply(Bind{axis, mode}); }
  /// Of directly nested loops. Returns the one that is left, which for no axes is one without a loop.
  int merge(const Axes& axes);

  /// The Range of an axis, or null if it has no loop.
  uop::UOp range(int axis) const;
  /// The most iterations that the axis can have.
  int64_t extent(int axis) const;
  int64_t extent(const Axes& axes) const;

 private:
  uop::UOp kernel_;
  std::vector<Transform> transforms_;
  int next_axis_;
  /// Copies share them, as a trial that is dropped has still had its say.
  std::shared_ptr<Choices> choices_;
};

}  // namespace mind::codegen
