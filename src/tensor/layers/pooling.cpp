// Pooling reduces a view of each position's window, in row-major order.
#include "mind/pooling.h"

#include <algorithm>

#include "tensor/composite.h"
#include "tensor/layers/weights.h"
#include "tensor/layers/windows.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/loops.h"
#include "uop/simplify.h"

namespace mind {

using namespace detail;
using namespace uop;

namespace {

UOp least(DType dtype) { return identities_of(combiner_of(Op::Max, dtype))[0]; }

/// [..., positions..., window...] to [..., positions..., elements of a window].
UOp flat_windows(const UOp& view, int rank) {
  UOps shape(view.shape().begin(), view.shape().begin() + rank);
  shape.push_back(product_of({view.shape().begin() + rank, view.shape().end()}));
  return reshape(view, shape);
}

/// The first of equal values takes the whole gradient.
UOp window_maxima(const UOp& view, int rank) { return select_extreme(Op::Max, flat_windows(view, rank))[0]; }

/// `counts` has, for each spatial axis, one divisor or one for each position.
UOp window_means(const UOp& view, const UOps& counts) {
  const int spatial = static_cast<int>(counts.size()), rank = view.rank() - spatial;
  const UOp sums = reshape_axis(reduce_over(Op::Add, flat_windows(view, rank), {rank}), rank, {});
  UOp divisor = constant(i64, 1);
  for (int axis = rank - spatial; const UOp& count : counts) {
    divisor = divisor * (count.rank() == 0 ? count : spread_from(count, axis, sums.shape()));
    ++axis;
  }
  return sums / cast(divisor, sums.dtype());
}

void require_spatial_axes(const char* operation, const UOp& x, size_t spatial) {
  const auto may_be_empty = [](const UOp& extent) { return extent.bounds().min < 1; };
  if (x.shape().size() < spatial || std::any_of(x.shape().end() - spatial, x.shape().end(), may_be_empty)) {
    fail<ShapeError>("{}: needs {} last axes that are not empty, not {}", operation, spatial, shape_text(x));
  }
}

std::vector<Slide> checked_slides(const char* operation, const UOp& x, size_t spatial, const Axes& kernel,
                                  const PoolOptions& options) {
  require_spatial_axes(operation, x, spatial);
  const auto sizes = per_axis(operation, "the kernel", kernel, spatial, 1);
  const auto strides = per_axis(operation, "stride", options.stride.empty() ? kernel : options.stride, spatial, 1);
  const auto paddings = per_axis(operation, "padding", options.padding, spatial, 0);
  const auto dilations = per_axis(operation, "dilation", options.dilation, spatial, 1);
  std::vector<Slide> slides;
  for (size_t i = 0; i < spatial; ++i) {
    if (paddings[i] * 2 > sizes[i]) {
      fail<ShapeError>("{}: padding [{}] is more than half the kernel [{}]", operation, support::join(paddings),
                       support::join(sizes));
    }
    Slide slide{sizes[i], strides[i], paddings[i], dilations[i]};
    // Enough to round the number of windows up, but never so much that one starts past the last element.
    if (options.ceil_mode) slide.overhang = std::min(slide.stride, slide.span() - slide.padding) - 1;
    slides.push_back(slide);
  }
  check_windows(operation, x.shape(), slides);
  return slides;
}

Tensor max_pool(const char* operation, size_t spatial, const Tensor& tensor, const Axes& kernel,
                const PoolOptions& options) {
  const UOp given = graph_of(tensor), x = cast(given, widened(given.dtype()));
  const std::vector<Slide> slides = checked_slides(operation, x, spatial, kernel, options);
  const UOp maxima = window_maxima(windows(x, slides, least(x.dtype())), x.rank());
  return result(operation, cast(named("max_pool", maxima, {x}, window_attributes(0, 0, slides)), given.dtype()));
}

/// How many elements each of `positions` windows covers, of an axis of `extent` and perhaps its padding.
UOp covered(const Slide& slide, const UOp& extent, const UOp& positions, bool with_padding) {
  const int64_t margin = with_padding ? slide.padding : 0;
  if (margin == slide.padding && slide.overhang == 0) return constant(i64, slide.size);
  const UOp start = uop::positions({positions}, 0, i64) * slide.stride - slide.padding;
  return minimum(start + slide.size, cast(extent + margin, i64)) - maximum(start, -margin);
}

Tensor avg_pool(const char* operation, size_t spatial, const Tensor& tensor, const Axes& kernel,
                const PoolOptions& options) {
  const UOp given = graph_of(tensor), x = cast(given, widened(given.dtype()));
  require_float(operation, given);
  const std::vector<Slide> slides = checked_slides(operation, x, spatial, kernel, options);
  const UOp view = windows(x, slides, constant(x.dtype(), 0));
  UOps counts;
  for (size_t axis = x.rank() - spatial; const Slide& slide : slides) {
    if (slide.dilation != 1) fail<ShapeError>("{}: only max pooling has a dilation", operation);
    counts.push_back(covered(slide, x.shape()[axis], view.shape()[axis], options.count_include_pad));
    ++axis;
  }
  const UOp means = named("avg_pool", window_means(view, counts), {x},
                          window_attributes(options.count_include_pad ? 1 : 0, 0, slides));
  return result(operation, cast(means, given.dtype()));
}

struct Bins {
  /// [..., sizes..., window...]. Windows that are shorter than the longest end in the fill.
  UOp view;
  UOps counts;
};

Bins adaptive_windows(const char* operation, const UOp& x, const UOps& sizes, const UOp& fill) {
  require_spatial_axes(operation, x, sizes.size());
  Bins bins{x, {}};
  auto& [view, counts] = bins;
  for (int axis = x.rank() - static_cast<int>(sizes.size()); const UOp& size : sizes) {
    const UOp& extent = x.shape()[axis];
    UOps bound = view.shape();
    bound.insert(bound.end(), {size, index(3)});
    check_size(operation, bound);
    if (const UOp width = simplify(floor_div(extent, size)); product_of({size, width}) == extent) {
      view = reshape_axis(view, axis, {size, width});
      counts.push_back(cast(width, i64));
    } else {
      const UOps grid{size, simplify(floor_div(extent + size - 1, size) + 1)};
      const UOp bin = positions({size}, 0, i64), length = cast(extent, i64), count = cast(size, i64);
      const UOp start = floor_div(bin * length, count), offset = positions(grid, 1, i64);
      counts.push_back(floor_div((bin + 1) * length + count - 1, count) - start);
      const UOp places = reshape(spread_from(start, 0, grid) + offset, {product_of(grid)});
      view = reshape_axis(gather_along(view, axis, places), axis, grid);
      view = uop::where(spread_from(offset < spread_from(counts.back(), 0, grid), axis, view.shape()), view, fill);
    }
    ++axis;
    view = move_axis(view, axis, view.rank() - 1);
  }
  return bins;
}

UOps checked_sizes(const char* operation, size_t spatial, const Axes& size) {
  UOps sizes;
  for (const int64_t extent : per_axis(operation, "the size", size, spatial, 1)) sizes.push_back(index(extent));
  return sizes;
}

Tensor adaptive_max_pool(const char* operation, size_t spatial, const Tensor& tensor, const Axes& size) {
  const UOp given = graph_of(tensor), x = cast(given, widened(given.dtype()));
  const Bins bins = adaptive_windows(operation, x, checked_sizes(operation, spatial, size), least(x.dtype()));
  const UOp maxima = named("adaptive_max_pool", window_maxima(bins.view, x.rank()), {x}, {std::ssize(bins.counts)});
  return result(operation, cast(maxima, given.dtype()));
}

Tensor adaptive_avg_pool(const char* operation, size_t spatial, const Tensor& tensor, const Axes& size) {
  const UOp x = graph_of(tensor);
  require_float(operation, x);
  return result(operation, cast(adaptive_average(operation, x, checked_sizes(operation, spatial, size)), x.dtype()));
}

}  // namespace

UOp detail::adaptive_average(const char* operation, const UOp& x, const UOps& sizes) {
  const DType wide = widened(x.dtype());
  const Bins bins = adaptive_windows(operation, cast(x, wide), sizes, constant(wide, 0));
  return named("adaptive_avg_pool", window_means(bins.view, bins.counts), {cast(x, wide)}, {std::ssize(sizes)});
}

Tensor max_pool1d(const Tensor& x, const Axes& kernel, const PoolOptions& options) {
  return max_pool("max_pool1d", 1, x, kernel, options);
}
Tensor max_pool2d(const Tensor& x, const Axes& kernel, const PoolOptions& options) {
  return max_pool("max_pool2d", 2, x, kernel, options);
}
Tensor max_pool3d(const Tensor& x, const Axes& kernel, const PoolOptions& options) {
  return max_pool("max_pool3d", 3, x, kernel, options);
}

Tensor avg_pool1d(const Tensor& x, const Axes& kernel, const PoolOptions& options) {
  return avg_pool("avg_pool1d", 1, x, kernel, options);
}
Tensor avg_pool2d(const Tensor& x, const Axes& kernel, const PoolOptions& options) {
  return avg_pool("avg_pool2d", 2, x, kernel, options);
}
Tensor avg_pool3d(const Tensor& x, const Axes& kernel, const PoolOptions& options) {
  return avg_pool("avg_pool3d", 3, x, kernel, options);
}

Tensor adaptive_max_pool1d(const Tensor& x, const Axes& size) {
  return adaptive_max_pool("adaptive_max_pool1d", 1, x, size);
}
Tensor adaptive_max_pool2d(const Tensor& x, const Axes& size) {
  return adaptive_max_pool("adaptive_max_pool2d", 2, x, size);
}
Tensor adaptive_max_pool3d(const Tensor& x, const Axes& size) {
  return adaptive_max_pool("adaptive_max_pool3d", 3, x, size);
}

Tensor adaptive_avg_pool1d(const Tensor& x, const Axes& size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", 1, x, size);
}
Tensor adaptive_avg_pool2d(const Tensor& x, const Axes& size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", 2, x, size);
}
Tensor adaptive_avg_pool3d(const Tensor& x, const Axes& size) {
  return adaptive_avg_pool("adaptive_avg_pool3d", 3, x, size);
}

}  // namespace mind
