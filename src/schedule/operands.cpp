#include "schedule/operands.h"

#include <algorithm>

#include "schedule/cost.h"
#include "schedule/fuse.h"
#include "schedule/matrix.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

constexpr double fewest_rows_to_pack_for = 8;
/// Unless channels are innermost, each is a stream of its own, and a processor follows only so many.
constexpr int64_t most_streams = 32;

/// The axis of an operand, or of the result, that the other operand lacks.
int own_axis(const UOp& product, int operand) { return product.rank() - 2 + operand; }

int64_t lanes_for(const UOp& product, const Target& target) { return target.vector_bytes / size_of(product.dtype()); }

bool fills_a_vector(const UOp& product, int operand, const Target& target) {
  const int64_t extent = integer_of(product.shape()[own_axis(product, operand)]).value_or(0);
  return !target.has_workgroups() && 2 * extent >= lanes_for(product, target);
}

const UOp& below(const UOp& node, std::initializer_list<Op> views) {
  return std::ranges::count(views, node.op()) > 0 ? below(node[0], views) : node;
}

bool overlaps(const UOp& windows) {
  return windows.is(Op::Window) && (windows.as<Sliding>().size > 1 || overlaps(windows[0]));
}

bool is_stored_weight(const UOp& operand, const std::vector<int>& weights) {
  const UOp& source = below(operand, {Op::Reshape, Op::Permute, Op::Slice, Op::Cast});
  return source.is(Op::Input) && is_float(source.dtype()) && std::ranges::binary_search(weights, slot_of(source)) &&
         elements_of(operand).is(Op::Const);
}

/// The operand that is a weight, if the other is not, and uses it often enough.
std::optional<int> weight_operand(const UOp& product, const std::vector<int>& weights, const Target& target) {
  const auto is_weight = [&](const UOp& operand) {
    const UOp &matrix = below(operand, {Op::Expand}), &made = below(matrix, {Op::Reshape, Op::Permute});
    return is_stored_weight(made.is(Op::Contract) && is_winograd_product(product) ? made[1] : matrix, weights);
  };
  if (is_weight(product[0]) == is_weight(product[1])) return std::nullopt;
  const int operand = is_weight(product[0]) ? 0 : 1;
  const double multiplies = size_estimate(product) * static_cast<double>(product[0].shape().back().bounds().max);
  const UOp& matrix = below(product[operand], {Op::Expand});
  const bool whole = std::equal(matrix.shape().end() - 2, matrix.shape().end(), product[operand].shape().end() - 2);
  const bool repays = is_winograd_product(product) || multiplies >= fewest_rows_to_pack_for * size_estimate(matrix);
  return whole && repays && fills_a_vector(product, operand, target) ? std::optional(operand) : std::nullopt;
}

/// An eighth of the registers suits a panel best, unless a little fewer leave less padding.
int64_t panel_width(int64_t columns, int64_t lanes, const Target& target) {
  const int64_t vectors = (columns + lanes - 1) / lanes, most = target.vector_registers / 8;
  if (vectors <= most) return vectors * lanes;
  const auto padding = [&](int64_t count) { return (count - vectors % count) % count; };
  return (most > 2 && padding(most - 1) < padding(most) ? most - 1 : most) * lanes;
}

/// The operand, as a view of its panels: [..., panel, K, column].
UOp from_panels(const UOp& product, int operand, const Target& target, UOpSet& packed) {
  const UOp& given = below(product[operand], {Op::Expand});
  const UOp matrix = operand == 0 ? transpose(given) : given;
  const int last = matrix.rank() - 1;
  const UOp& columns = matrix.shape()[last];
  const int64_t width = panel_width(columns.bounds().max, lanes_for(product, target), target);
  const UOp panels = move_axis(cut_into_blocks(matrix, last, width, constant(matrix.dtype(), 0)), last, last - 1);
  packed.insert(panels);
  UOps padded = matrix.shape();
  padded[last] = panels.shape()[last - 1] * width;
  const UOp view = slice(reshape(move_axis(panels, last - 1, last), padded), last, index(0), columns);
  return broadcast(operand == 0 ? transpose(view) : view, product[operand].shape());
}

bool can_pack(const UOp& graph, const std::vector<int>& weights, const Target& target) {
  UOpSet matrices;
  double bytes = 0;
  for (const UOp& product : weights.empty() ? UOps() : find_all(graph, Op::Contract)) {
    const std::optional<int> operand = weight_operand(product, weights, target);
    if (!operand) continue;
    const UOp& matrix = below(product[*operand], {Op::Expand});
    if (matrices.insert(matrix).second) bytes += size_estimate(matrix) * size_of(matrix.dtype());
  }
  return bytes > 0 && bytes <= most_packed_bytes;
}

}  // namespace

bool is_winograd_product(const UOp& product) {
  const UOp& filters = below(product[1], {Op::Expand, Op::Reshape, Op::Permute, Op::Slice, Op::Pad});
  return below(product[0], {Op::Reshape}).is(Op::Concat) && filters.is(Op::Contract) &&
         equals(filters[0].shape().back(), 9);
}

const UOp& windows_of(const UOp& operand) { return below(operand, {Op::Reshape, Op::Permute, Op::Pad}); }

const UOp& first_window(const UOp& windows) { return windows[0].is(Op::Window) ? first_window(windows[0]) : windows; }

UOp positions_of(const UOp& windows) {
  return windows.is(Op::Window) ? product_of({windows.shape()[windows.as<Sliding>().axis], positions_of(windows[0])})
                                : index(1);
}

std::optional<int> windowed_operand(const UOp& product, const Target& target) {
  if (is_on_matrix_unit(product)) return image_operand(product);
  for (const int operand : {0, 1}) {
    if (windows_of(product[operand]).is(Op::Window) && fills_a_vector(product, 1 - operand, target)) return operand;
  }
  return std::nullopt;
}

Packing pack_weights(const UOp& graph, std::vector<int> weights, const Target& target) {
  if (target.has_matrix_unit()) return {graph, tiled_weights(graph, std::move(weights))};
  Packing packing{graph, {}};
  std::ranges::sort(weights);
  const bool packs_all = can_pack(graph, weights, target);
  if (!packs_all && (weights.empty() || !graph.contains(Op::Await))) return packing;
  packing.graph = transform(graph, [&](const UOp& node, UOps sources) {
    // Transforming filters in each run would cost more than Winograd's algorithm saves.
    const bool packs = node.is(Op::Contract) && (packs_all || is_winograd_product(node));
    const auto operand = packs ? weight_operand(node, weights, target) : std::nullopt;
    if (operand) sources[*operand] = from_panels(node, *operand, target, packing.panels);
    return node.with(std::move(sources));
  });
  return packing;
}

UOpMap<std::optional<int>> images_to_store(const UOp& graph, const Target& target) {
  if (target.has_matrix_unit()) return tiled_sources(graph);
  UOpMap<std::optional<int>> images;
  for (const UOp& product : find_all(graph, Op::Contract)) {
    const std::optional<int> operand = windowed_operand(product, target);
    if (!operand) continue;
    const UOp& windows = windows_of(product[*operand]);
    const UOp &first = first_window(windows), &image = holder_of(first[0]);
    const bool in_memory = image.is(Op::Input) || image.is(Op::Get);
    if (in_memory || (!overlaps(windows) && !image.is(Op::Pad))) continue;
    const int channels = first.as<Sliding>().axis - 1;
    const bool many = image == first[0] && channels >= 0 && image.shape()[channels].bounds().min > most_streams;
    // The gradient of the filters sums over the positions instead, a few channels at a time.
    const bool sums_channels = product.shape()[own_axis(product, *operand)] == positions_of(windows);
    std::optional<int>& innermost = images[image];
    if (many && sums_channels) innermost = channels;
  }
  return images;
}

}  // namespace mind::schedule
