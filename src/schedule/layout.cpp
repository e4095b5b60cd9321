#include "schedule/layout.h"

#include <algorithm>
#include <optional>

#include "schedule/fuse.h"
#include "schedule/operands.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/matrix.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// Neighbours at a multiple of this many bytes would share a few sets of the cache, so a line is put between them.
constexpr int64_t crowded_pitch = 512, spacer_bytes = 64;
/// Rows of this many narrow elements are aligned even if no matrix unit reads them, for the sake of wide accesses.
constexpr int64_t long_narrow_row = 1024;

UOp elements_after(const UOp& node, int axis) {
  return product_of({node.shape().begin() + axis + 1, node.shape().end()});
}

/// Where `axis` of a data source is in the node, if it is still there.
std::optional<int> axis_in_result(const UOp& node, const UOp& source, int axis) {
  switch (node.op()) {
    case Op::Reshape:
      for (int own = 0; own < node.rank(); ++own) {
        const bool in_step = elements_after(node, own) == elements_after(source, axis);
        if (in_step && node.shape()[own].bounds().max >= source.shape()[axis].bounds().max) return own;
      }
      return std::nullopt;
    case Op::Permute: {
      const std::vector<int>& axes = node.as<Permutation>().axes;
      return static_cast<int>(std::ranges::find(axes, axis) - axes.begin());
    }
    case Op::Expand: return equals(elements_after(source, axis), 1) ? std::nullopt : std::optional(axis);
    case Op::Contract: return axis < node.rank() - 2 ? std::optional(axis) : std::nullopt;
    case Op::Attend:
    case Op::Scan:
    case Op::Scatter:
    case Op::Foreign: return std::nullopt;
    default: return axis < node.rank() ? std::optional(axis) : std::nullopt;
  }
}

std::optional<int> preferred_axis(const UOp& node, const UOpMap<int>& preferred, const Target& target) {
  if (node.is(Op::Contract)) {
    if (const std::optional<int> windows = windowed_operand(node, target)) return node.rank() - 1 - *windows;
    if (is_winograd_product(node)) return node.rank() - 1;
  }
  for (const UOp& source : data_sources(node)) {
    const auto found = preferred.find(source);
    if (found == preferred.end()) continue;
    if (const std::optional<int> axis = axis_in_result(node, source, found->second)) return axis;
  }
  return std::nullopt;
}

}  // namespace

Layouts::Layouts(const UOp& graph, UOpSet panels, const Target& target)
    : has_tiles_(target.has_matrix_unit()), panels_(std::move(panels)), images_(images_to_store(graph, target)) {
  UOps exposed = graph.sources();
  for (const UOp& node : data_order(graph.sources())) {
    std::optional<int> axis = images_.contains(node) ? images_[node] : std::nullopt;
    if (!axis) axis = preferred_axis(node, innermost_, target);
    if (axis) innermost_[node] = *axis;
    if (node.is(Op::Input) || node.is(Op::Scatter) || (node.is(Op::Get) && node[0].is(Op::Foreign)))
      exposed_.insert(node);
    if (node.is(Op::Foreign)) std::ranges::copy(data_sources(node), std::back_inserter(exposed));
  }
  for (const UOp& node : exposed) {
    const UOp& holder = holder_of(node);
    exposed_.insert(holder);
    if (holder.is(Op::Get)) innermost_.erase(holder[0]);
  }
  std::erase_if(innermost_, [&](const auto& entry) {
    return exposed_.contains(entry.first) || equals(elements_after(entry.first, entry.second), 1);
  });
}

bool Layouts::is_demanded(const UOp& node) const {
  // Within a kernel of another layout, each of its many terms would be gathered.
  const bool long_reduction = node.is(Op::Reduce) && !is_row_major(node) && node[1].shape().back().bounds().max > 16;
  return long_reduction || is_packed(node) || (images_.contains(node) && !node.is(Op::Get));
}

UOps Layouts::in_memory_order(const UOp& node, UOps items) const {
  if (const auto found = innermost_.find(node); found != innermost_.end()) {
    std::rotate(items.begin() + found->second, items.begin() + found->second + 1, items.end());
  }
  return items;
}

UOps Layouts::extents(const UOp& node) const {
  UOps all = in_memory_order(node, node.shape());
  if (has_tiles_ && !all.empty() && !exposed_.contains(node)) {
    const bool long_row = is_small_float(node.dtype()) && all.back().bounds().max >= long_narrow_row;
    const int64_t run = run_bytes / size_of(node.dtype());
    const bool aligns = long_row || (images_.contains(node) && all.back().bounds().max > run);
    if (aligns) all.back() = simplify(ceil_div(all.back(), run) * run);
  }
  if (has_tiles_ || is_row_major(node)) return all;
  const int64_t size = size_of(node.dtype()), pitch = integer_of(all.back()).value_or(0) * size;
  if (pitch > 0 && pitch % crowded_pitch == 0) all.back() = index((pitch + spacer_bytes) / size);
  return all;
}

UOp Layouts::address(const UOp& node, const UOps& indices) const {
  return flatten(in_memory_order(node, indices), extents(node));
}

UOps Layouts::strides(const UOp& node) const {
  UOps all = row_major_strides(extents(node));
  if (!is_row_major(node)) std::rotate(all.begin() + innermost_.at(node), all.end() - 1, all.end());
  return all;
}

UOp Layouts::elements(const UOp& node) const { return product_of(extents(node)); }

}  // namespace mind::schedule
