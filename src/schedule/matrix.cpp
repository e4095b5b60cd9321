#include "schedule/matrix.h"

#include <algorithm>

#include "schedule/cost.h"
#include "schedule/fuse.h"
#include "schedule/operands.h"
#include "uop/attend.h"
#include "uop/loops.h"
#include "uop/math/expand.h"
#include "uop/matrix.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// With fewer rows a product is bound by memory, and is better off as a reduction.
constexpr int64_t fewest_tiled_rows = 5;
constexpr int64_t fewest_tiled_elements = 256, fewest_tiled_steps = 8;
/// A factor is evaluated once if one tile spans the other side.
constexpr int64_t one_tile = 128;
/// A smaller factor is read more quickly element by element than it is copied.
constexpr double fewest_copied_elements = 1 << 13;

int64_t upper_bound(const UOp& extent) { return extent.bounds().max; }
int64_t run_of(const UOp& x) { return run_bytes / size_of(x.dtype()); }

bool only_moves(const UOp& node) { return is_view(node.op()) || holder_of(node) != node; }
const UOp& base_of(const UOp& operand) { return only_moves(operand) ? base_of(operand[0]) : operand; }

/// Equals `x`, and has memory of its own.
UOp copy_of(const UOp& x) { return make(Op::Await, {x}); }
bool is_copy(const UOp& node) { return node.is(Op::Await) && node.sources().size() == 1; }

/// The same views of another base.
UOp rebased(const UOp& operand, const UOp& base) {
  if (!only_moves(operand)) return base;
  UOps sources = operand.sources();
  std::ranges::replace(sources, operand[0], rebased(operand[0], base));
  if (operand.is(Op::Pad)) sources[1] = simplify(cast(sources[1], base.dtype()));
  return operand.with(sources);
}

UOp narrowed(const UOp& operand, DType dtype) {
  const UOp& base = base_of(operand);
  const bool was_widened = base.is(Op::Cast) && is_small_float(base[0].dtype()) && dtype != f32;
  if (!was_widened) return rebased(operand, cast(base, dtype));
  return base[0].dtype() == dtype ? rebased(operand, base[0]) : narrowed(rebased(operand, base[0]), dtype);
}

int depth_axis(const UOp& product, int operand) { return product.rank() - 1 - operand; }
int own_axis_of(const UOp& product, int operand) { return product.rank() - 2 + operand; }

/// Whether the operand is the same throughout an axis.
bool is_repeated(const UOp& operand, int axis) {
  Element element = loop_element(operand.shape());
  for (const UOp* view = &operand; only_moves(*view); view = &(*view)[0]) element = source_element(*view, element, 0);
  return !tuple(element.indices).axes()[axis];
}

/// Along a batch axis in which one factor repeats, the other just has more rows.
ProductSize size_of_product(const UOp& product) {
  std::array<int64_t, 2> own{upper_bound(product.shape().end()[-2]), upper_bound(product.shape().back())};
  int64_t batch = 1;
  for (int axis = 0; axis < product.rank() - 2; ++axis) {
    const bool left = is_repeated(product[0], axis), right = is_repeated(product[1], axis);
    (left == right ? batch : own.at(left ? 1 : 0)) *= upper_bound(product.shape()[axis]);
  }
  return {batch, own[0], own[1], upper_bound(product[0].shape().back()), size_of(product[0].dtype()), 4};
}

std::optional<DType> factor_type(const UOp& product, const Target& target) {
  const DType asked = product.as<Precision>().factors;
  if (asked == f32 ? !target.allows_tf32 : !is_small_float(asked)) return std::nullopt;
  const ProductSize size = size_of_product(product);
  const auto [shorter, longer] = std::minmax(size.rows, size.columns);
  if (shorter < fewest_tiled_rows || longer < fewest_tiled_elements / shorter || size.depth < fewest_tiled_steps)
    return std::nullopt;
  return size_of(asked) == 1 && !target.multiplies_fp8 ? f16 : asked;
}

/// An image under an operand's windows.
struct Image {
  int operand, channels;
  int64_t taps;
  /// The axis of the operand that runs over the channels, and within each over the taps.
  int axis;
};

std::optional<Image> image_of(const UOp& product) {
  for (const int operand : {0, 1}) {
    const UOp& windows = windows_of(product[operand]);
    if (!windows.is(Op::Window)) continue;
    const int channels = first_window(windows).as<Sliding>().axis - 1;
    if (channels < 0) return std::nullopt;
    int64_t taps = 1;
    for (const UOp* at = &windows; at->is(Op::Window); at = &(*at)[0]) taps *= at->as<Sliding>().size;
    const bool sums_channels = product.shape()[own_axis_of(product, operand)] == positions_of(windows);
    return Image{operand, channels, taps, sums_channels ? depth_axis(product, operand) : own_axis_of(product, operand)};
  }
  return std::nullopt;
}

/// Swaps the two digits of an axis, of which the inner has this extent.
UOp with_digits_swapped(const UOp& x, int axis, int64_t inner) {
  return reshape(
      move_axis(reshape_axis(x, axis, {simplify(floor_div(x.shape()[axis], inner)), index(inner)}), axis + 1, axis),
      x.shape());
}

/// A product with narrow factors. A convolution's windows get their channels innermost, as its image will have them.
UOp tiled_product(const UOp& product, DType dtype, const UOpSet& outputs) {
  UOps factors{narrowed(product[0], dtype), narrowed(product[1], dtype)};
  const auto made = [&] { return make(Op::Contract, factors, Precision{dtype, true}); };
  const std::optional<Image> image = image_of(product);
  if (!image) return made();
  UOp& windows = factors[image->operand];
  const int64_t extent = integer_of(windows.shape()[image->axis]).value_or(1);
  if (extent % (image->taps * run_of(windows)) != 0) return made();
  const UOp base = base_of(windows);
  if (base.is(Op::Input) || outputs.contains(base)) windows = rebased(windows, copy_of(base));
  windows = with_digits_swapped(windows, image->axis, image->taps);
  if (image->axis == own_axis_of(product, image->operand))
    return with_digits_swapped(made(), image->axis, extent / image->taps);
  factors[1 - image->operand] =
      with_digits_swapped(factors[1 - image->operand], depth_axis(product, 1 - image->operand), image->taps);
  return made();
}

/// How the operand's address moves within runs along an axis.
enum class Runs : uint8_t { none, unaligned, aligned };

Runs runs_along(const UOp& operand, int axis, const Layouts& layouts) {
  const int64_t run = run_of(operand);
  const UOp within = range({operand.rank()}, index(run));
  const UOp start = range({axis}, simplify(ceil_div(operand.shape()[axis], run))) * run;
  Element element = moved(loop_element(operand.shape()), axis, start + within);
  for (const UOp* view = &operand; only_moves(*view); view = &(*view)[0]) element = source_element(*view, element, 0);
  const UOp first = simplify(layouts.address(base_of(operand), element.indices) - within);
  if (depends_on(first, within) || depends_on(element.needed, within)) return Runs::none;
  return is_multiple(first, run) ? Runs::aligned : Runs::unaligned;
}

/// A copy with one of its last two axes innermost. What is repeated is copied once.
UOp copied_along(const UOp& operand, int axis) {
  UOp once = operand;
  for (int each = 0; each < operand.rank() - 2; ++each) {
    if (!equals(operand.shape()[each], 1) && is_repeated(operand, each)) once = slice(once, each, index(0), index(1));
  }
  return broadcast(axis == operand.rank() - 1 ? copy_of(once) : transpose(copy_of(transpose(once))), operand.shape());
}

bool is_prologue(const UOp& product, int operand) {
  const ProductSize size = size_of_product(product);
  const UOp& base = base_of(product[operand]);
  return (operand == 0 ? size.columns : size.rows) <= one_tile && is_elementwise(base.op()) && !image_of(product);
}

/// `given` is what `operand` has become. Tiles of 16-bit elements may run along either of its axes.
UOp readable(const UOp& operand, const UOp& given, int depth, bool may_cross, const Layouts& layouts) {
  const int own = 2 * operand.rank() - 3 - depth;
  const Runs along = runs_along(operand, depth, layouts),
             across = may_cross ? runs_along(operand, own, layouts) : Runs::none;
  if (along == Runs::aligned || across == Runs::aligned || size_estimate(operand) < fewest_copied_elements)
    return given;
  return copied_along(given, across == Runs::unaligned ? own : depth);
}

/// The number of parts for K that should take least time, with a second kernel to add their results in order.
int64_t best_parts(ProductSize size, const Target& target) {
  constexpr double launch_cycles = 5000, bytes_in_a_cycle = 2000;
  const int64_t lines = (size.depth * size.element_bytes + line_bytes - 1) / line_bytes, batch = size.batch;
  std::pair<double, int64_t> best{0, 0};
  for (int64_t parts = 1; parts == 1 || parts <= std::min<int64_t>(lines / 4, target.processors); ++parts) {
    size.batch = batch * parts, size.depth = (lines + parts - 1) / parts * line_bytes / size.element_bytes;
    const double partials =
        8.0 * static_cast<double>(size.batch) * static_cast<double>(size.rows) * static_cast<double>(size.columns);
    for (const Tiling& tiling : tilings(target)) {
      const double cycles =
          estimated_cycles(size, tiling, target) + (parts > 1 ? launch_cycles + partials / bytes_in_a_cycle : 0);
      if (best.second == 0 || cycles < best.first) best = {cycles, parts};
    }
  }
  return best.second;
}

UOp split_depth(const UOp& product, const Target& target) {
  const ProductSize size = size_of_product(product);
  const int64_t parts = product[0].shape().back().is(Op::Const) ? best_parts(size, target) : 1;
  if (parts == 1) return product;
  const int64_t line = line_bytes / size.element_bytes, part = (size.depth + parts * line - 1) / (parts * line) * line;
  const int row = product.rank() - 2;
  const auto cut = [&](int operand) {
    const int axis = depth_axis(product, operand);
    return move_axis(cut_into_blocks(product[operand], axis, part, constant(product[0].dtype(), 0)), axis, 0);
  };
  return reduce(combiner_of(Op::Add, f32), {move_axis(product.with({cut(0), cut(1)}), 0, row + 2)},
                {Order::sequential})[0];
}

/// Exact division and roots branch, and the few warps of a product could hide none of their latency.
bool branches(const UOp& node) {
  if (!is_elementwise(node.op()) || !is_float(node.dtype())) return false;
  if (node.op() < Op::Exp) return node.is(Op::Div) || node.is(Op::Sqrt);
  UOps operands;
  for (size_t slot = 0; slot < node.sources().size(); ++slot) operands.push_back(operand(f32, static_cast<int>(slot)));
  const UOp expanded = expand_all(node.with(operands));
  return expanded.contains(Op::Div) || expanded.contains(Op::Sqrt);
}

/// Where products' epilogues must end, so that nothing in them branches. `stored` are in memory anyway.
UOps epilogue_ends(const UOp& graph, const UOpMap<std::optional<int>>& stored) {
  UOps ends;
  UOpSet branching;
  UOpMap<UOps> narrowest;  // of the values since each product that a node is made of
  for (const UOp& node : data_order(graph.sources())) {
    if (is_on_matrix_unit(node)) narrowest[node] = {node};
    if (!is_elementwise(node.op()) && !node.is(Op::Reshape) && !node.is(Op::Permute)) continue;
    UOps open;
    bool slow = false;
    for (const UOp& source : data_sources(node)) {
      if (stored.contains(source)) continue;
      slow |= branching.contains(source);
      for (const UOp& end : narrowest.contains(source) ? narrowest[source] : UOps()) {
        if (std::ranges::count(open, end) == 0) open.push_back(end);
      }
    }
    if (slow || (node.rank() > 0 && branches(node))) {
      branching.insert(node);
      ends.insert(ends.end(), open.begin(), open.end());
    } else if (!open.empty()) {
      const bool narrows = is_small_float(node.dtype()) && is_elementwise(node.op());
      narrowest[node] = narrows || open.size() > 2 ? UOps{node} : open;
    }
  }
  return ends;
}

/// The sources of a node that reach the unit as tiles.
std::vector<int> tiled_operands(const UOp& node) {
  if (is_on_matrix_unit(node)) return {0, 1};
  if (!node.is(Op::Attend)) return {};
  if (node.as<Attending>().pass == Attending::forward) return {attend::queries, attend::keys, attend::values};
  return {attend::queries, attend::keys, attend::values, attend::gradient};
}

}  // namespace

UOp use_matrix_unit(const UOp& graph, const Target& target) {
  if (!target.has_matrix_unit()) return graph;
  const Filter multiplies = [](const UOp& node) { return node.contains(Op::Contract) || node.contains(Op::Attend); };
  UOpSet outputs;  // as they become
  const UOpSet given = [&] {
    UOpSet holders;
    for (const UOp& output : graph.sources()) holders.insert(holder_of(output));
    return holders;
  }();
  const UOp narrow = transform(graph, [&](const UOp& node, UOps sources) {
    UOp result = node.with(std::move(sources));
    if (const auto dtype = node.is(Op::Contract) ? factor_type(result, target) : std::nullopt)
      result = tiled_product(result, *dtype, outputs);
    if (given.contains(node)) outputs.insert(result);
    return result;
  });
  const Layouts layouts(narrow, {}, target);
  return transform(
      narrow,
      [&](const UOp& node, UOps sources) {
        const bool is_product = node.is(Op::Contract);
        for (const int operand : tiled_operands(node)) {
          if (is_product && is_prologue(node, operand)) continue;
          const int depth = is_product ? depth_axis(node, operand) : node.rank() - 1;
          sources[operand] =
              readable(node[operand], sources[operand], depth, is_product && size_of(node[0].dtype()) == 2, layouts);
        }
        const UOp result = node.with(std::move(sources));
        return is_on_matrix_unit(node) ? split_depth(result, target) : result;
      },
      multiplies);
}

UOpMap<std::optional<int>> tiled_sources(const UOp& graph) {
  UOpMap<std::optional<int>> sources;
  for (const UOp& node : topological_order(graph)) {
    const std::optional<Image> image = is_on_matrix_unit(node) ? image_of(node) : std::nullopt;
    if (node.is(Op::Attend) && node[attend::log_sums].rank() > 0) sources.try_emplace(base_of(node[attend::log_sums]));
    for (const int operand : tiled_operands(node)) {
      const UOp& base = base_of(node[operand]);
      if (base.is(Op::Input) || base.rank() == 0 || (node.is(Op::Contract) && is_prologue(node, operand))) continue;
      std::optional<int>& innermost = sources[base];
      if (is_copy(base)) innermost = base.rank() - 1;
      if (!image || image->operand != operand) continue;
      const UOp& pixels = first_window(windows_of(node[operand]))[0];
      if (base.rank() == pixels.rank() && base.shape()[image->channels] == pixels.shape()[image->channels])
        innermost = image->channels;
    }
  }
  for (const UOp& end : graph.contains(Op::Contract) ? epilogue_ends(graph, sources) : UOps()) sources.try_emplace(end);
  return sources;
}

UOpSet tiled_weights(const UOp& graph, std::vector<int> weights) {
  std::ranges::sort(weights);
  const UOpMap<std::optional<int>> sources = weights.empty() ? UOpMap<std::optional<int>>() : tiled_sources(graph);
  UOpSet steady, kept;
  double bytes = 0;
  for (const UOp& node : sources.empty() ? UOps() : data_order(graph.sources())) {
    const bool derived = (is_view(node.op()) || node.is(Op::Cast) || is_copy(node)) && steady.contains(node[0]);
    if (!derived && !(node.is(Op::Input) && std::ranges::binary_search(weights, slot_of(node)))) continue;
    steady.insert(node);
    if (!sources.contains(node)) continue;
    bytes += size_estimate(node) * size_of(node.dtype());
    if (bytes <= most_packed_bytes) kept.insert(node);
  }
  return kept;
}

std::optional<int> image_operand(const UOp& product) {
  const std::optional<Image> image = image_of(product);
  return image && image->axis == depth_axis(product, image->operand) ? std::optional(image->operand) : std::nullopt;
}

}  // namespace mind::schedule
