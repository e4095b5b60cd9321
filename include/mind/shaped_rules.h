// How the type of a Shaped result follows from those of the operands. Nothing here is for direct use.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "mind/dtype.h"

namespace mind {

/// An extent of a Shaped tensor that is known only at run time.
inline constexpr int64_t dyn = -1;

/// Stands for an element type that C++ lacks. It is spelled `TypeOf<bf16>`.
template <DType>
struct SmallFloat;

namespace detail {

template <int position, class First, class... Rest>
struct Nth : Nth<position - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> : std::type_identity<First> {};

}  // namespace detail

/// The element type of a Shaped tensor of this dtype.
template <DType dtype>
using TypeOf = typename detail::Nth<static_cast<int>(dtype), bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                                    uint32_t, uint64_t, SmallFloat<f8e4m3>, SmallFloat<f8e5m2>, SmallFloat<f16>,
                                    SmallFloat<bf16>, float, double>::type;

namespace detail::shaped {

template <class T>
inline constexpr DType dtype_in = dtype_of<T>;
template <DType dtype>
inline constexpr DType dtype_in<SmallFloat<dtype>> = dtype;

enum Cause {
  no_mistake,
  dtypes_differ,
  ranks_differ,
  extents_differ,
  too_few_axes,
  axis_out_of_range,
  axis_named_twice,
  option_too_small,
  broadcast_extents_differ,
  matmul_inner_dimensions_differ,
  matmul_batch_extents_differ,
  linear_features_differ,
  bias_extent_differs,
  reshape_element_counts_differ,
  reshape_elements_not_divisible,
  transpose_axis_out_of_range,
  reduction_axis_out_of_range,
  concat_ranks_differ,
  concat_extents_differ,
  conv_channels_differ,
  conv_groups_not_divisible,
  window_larger_than_input,
};

/// Compilers print a template's arguments first, so the cause and both numbers lead the message. The assertions are in
/// a body, and the result keeps a type, so that no other error follows from this one.
template <Cause cause, int64_t first, int64_t second>
constexpr void mistake() {
  if constexpr (cause == dtypes_differ) {
    static_assert(std::is_same_v<TypeOf<static_cast<DType>(first)>, TypeOf<static_cast<DType>(second)>>,
                  "element types differ; convert one with cast<T>()");
  } else if constexpr (cause == ranks_differ) {
    static_assert(first == second, "the numbers of axes differ");
  } else if constexpr (cause == extents_differ) {
    static_assert(first == second, "the shapes differ in an extent");
  } else if constexpr (cause == too_few_axes) {
    static_assert(first >= second, "the tensor has too few axes");
  } else if constexpr (cause == axis_out_of_range) {
    static_assert(first < second, "the axis is out of range for the rank");
  } else if constexpr (cause == axis_named_twice) {
    static_assert(first != second, "an axis is named twice");
  } else if constexpr (cause == option_too_small) {
    static_assert(first >= second, "a kernel size, stride, padding, dilation or number of groups is too small");
  } else if constexpr (cause == broadcast_extents_differ) {
    static_assert(first == second, "cannot broadcast: extents differ, and neither is 1");
  } else if constexpr (cause == matmul_inner_dimensions_differ) {
    static_assert(first == second, "matmul: inner dimensions differ");
  } else if constexpr (cause == matmul_batch_extents_differ) {
    static_assert(first == second, "matmul: cannot broadcast the batches: extents differ, and neither is 1");
  } else if constexpr (cause == linear_features_differ) {
    static_assert(first == second, "linear: the input's features differ from the weight's, which is [out, in]");
  } else if constexpr (cause == bias_extent_differs) {
    static_assert(first == second, "the extent of the bias differs from the weight's first");
  } else if constexpr (cause == reshape_element_counts_differ) {
    static_assert(first == second, "reshape: the numbers of elements differ");
  } else if constexpr (cause == reshape_elements_not_divisible) {
    static_assert(first == second, "reshape: no value of dyn makes the numbers of elements equal");
  } else if constexpr (cause == transpose_axis_out_of_range) {
    static_assert(first < second, "transpose: the axis is out of range for the rank");
  } else if constexpr (cause == reduction_axis_out_of_range) {
    static_assert(first < second, "reduction: the axis is out of range for the rank");
  } else if constexpr (cause == concat_ranks_differ) {
    static_assert(first == second, "concat: the numbers of axes differ");
  } else if constexpr (cause == concat_extents_differ) {
    static_assert(first == second, "concat: extents differ on another axis than the joined one");
  } else if constexpr (cause == conv_channels_differ) {
    static_assert(first == second, "convolution: the input's channels differ from the weight's times the groups");
  } else if constexpr (cause == conv_groups_not_divisible) {
    static_assert(first == second, "convolution: the channels or the filters don't divide into groups");
  } else if constexpr (cause == window_larger_than_input) {
    static_assert(first <= second, "the window is larger than the padded input");
  }
}

constexpr bool agree(int64_t a, int64_t b) { return a == b || a == dyn || b == dyn; }
constexpr int64_t times(int64_t a, int64_t b) { return a == dyn || b == dyn ? dyn : a * b; }
constexpr bool may_divide(int64_t divisor, int64_t number) {
  return divisor == dyn || number == dyn || (divisor == 0 ? number == 0 : number % divisor == 0);
}

/// What is known of a tensor at compile time, and the first mistake on the way to it. No rule fails to evaluate, for
/// whatever operands: that would bury the mistake under the compiler's own account.
struct Form {
  static constexpr int most_axes = 32;

  DType dtype = bool_;
  int rank = 0;
  int64_t extents[most_axes] = {};
  bool is_number = false;
  Cause cause = no_mistake;
  int64_t first = 0, second = 0;

  /// A negative axis counts from the end.
  constexpr int64_t operator[](int axis) const {
    return axis < -rank || axis >= rank ? dyn : extents[axis < 0 ? axis + rank : axis];
  }
  constexpr void push(int64_t extent) {
    if (rank < most_axes) extents[rank++] = extent;
  }
  constexpr void push(const Form& x, int begin, int end) {
    for (int axis = begin; axis < end; ++axis) push(x[axis]);
  }

  constexpr bool expect(bool holds, Cause otherwise, int64_t a, int64_t b) {
    if (!holds && cause == no_mistake) cause = otherwise, first = a, second = b;
    return holds;
  }
  /// Returns the one of two extents that says more.
  constexpr int64_t match(Cause otherwise, int64_t a, int64_t b) {
    expect(agree(a, b), otherwise, a, b);
    return a == dyn ? b : a;
  }
  constexpr void match(DType other) {
    expect(dtype == other, dtypes_differ, static_cast<int64_t>(dtype), static_cast<int64_t>(other));
  }
  constexpr void needs_axes(const Form& x, int least) { expect(x.rank >= least, too_few_axes, x.rank, least); }
  /// Counts a negative axis from the end. A scalar has the axes 0 and -1.
  constexpr int checked(int axis, int axes, Cause otherwise = axis_out_of_range) {
    const int count = axes > 0 ? axes : 1;
    return !expect(axis >= -count && axis < count, otherwise, axis, axes) ? 0 : axis < 0 ? axis + count : axis;
  }
  /// Likewise, for several that must differ. Returns them as a set of bits.
  constexpr uint64_t checked(std::initializer_list<int> listed, int axes, Cause otherwise = axis_out_of_range) {
    uint64_t set = 0;
    for (const int given : listed) {
      const int axis = checked(given, axes, otherwise);
      expect((set >> axis & 1) == 0, axis_named_twice, axis, axis);
      set |= uint64_t{1} << axis;
    }
    return set;
  }
};

constexpr Form form(DType dtype, std::initializer_list<int64_t> extents) {
  Form result{.dtype = dtype};
  for (const int64_t extent : extents) result.push(extent);
  return result;
}

constexpr Form with_dtype(Form x, DType dtype) { return x.dtype = dtype, x; }

// What each family of operations makes of its operands' common dtype.
using Typing = DType (*)(DType);
constexpr DType same(DType dtype) { return dtype; }
constexpr DType floating(DType dtype) { return dtype >= f8e4m3 ? dtype : f32; }
constexpr DType counting(DType dtype) { return dtype >= f8e4m3 ? dtype : i64; }
constexpr DType numeric(DType dtype) { return dtype == bool_ ? i64 : dtype; }
constexpr DType truth(DType) { return bool_; }
constexpr DType position(DType) { return i64; }

constexpr int kind(DType dtype) { return dtype >= f8e4m3 ? 2 : dtype == bool_ ? 0 : 1; }

/// Where no type holds both, the operation itself throws.
constexpr DType promoted(DType a, DType b) {
  const DType low = a < b ? a : b, high = a < b ? b : a;
  if (low == high || kind(low) != kind(high)) return high;
  if (low == f8e4m3 ? high == f8e5m2 : low == f16 && high == bf16) return f32;
  if (low > i64 || high < u8) return high;
  const DType holds_unsigned = high == u8 ? i16 : high == u16 ? i32 : i64;
  return low > holds_unsigned ? low : holds_unsigned;
}

/// The higher kind wins. Within a kind, tensors with axes come first, then those without, and numbers last.
constexpr DType common_dtype(std::initializer_list<Form> operands) {
  DType by_priority[3] = {bool_, bool_, bool_}, chosen = bool_;
  for (const Form& x : operands) {
    DType& slot = by_priority[x.is_number ? 2 : x.rank == 0 ? 1 : 0];
    slot = promoted(slot, x.dtype);
  }
  for (const DType dtype : by_priority) chosen = kind(dtype) > kind(chosen) ? dtype : chosen;
  return chosen;
}

constexpr Form broadcast(std::initializer_list<Form> operands, DType dtype, Cause cause = broadcast_extents_differ) {
  Form result{.dtype = dtype};
  int rank = 0;
  for (const Form& x : operands) rank = x.rank > rank ? x.rank : rank;
  for (int axis = -rank; axis < 0; ++axis) {
    int64_t extent = 1;
    for (const Form& x : operands) {
      if (axis >= -x.rank && x[axis] != 1) extent = extent == 1 ? x[axis] : result.match(cause, extent, x[axis]);
    }
    result.push(extent);
  }
  return result;
}

/// `wanted`, for a tensor that is known to be `given`.
constexpr Form converted(const Form& given, Form wanted) {
  wanted.match(given.dtype);
  wanted.expect(given.rank == wanted.rank, ranks_differ, given.rank, wanted.rank);
  for (int axis = 0; axis < wanted.rank; ++axis) wanted.match(extents_differ, given[axis], wanted[axis]);
  return wanted;
}

/// The product of the extents that are known, and whether those are all.
struct Count {
  int64_t known = 1;
  bool exact = true;

  constexpr Count(const Form& x, int begin, int end) {
    for (int axis = begin; axis < end; ++axis) {
      known *= x[axis] == dyn ? 1 : x[axis];
      exact = exact && x[axis] != dyn;
    }
  }
};

constexpr Form reshaped(const Form& x, Form result) {
  const Count from(x, 0, x.rank), to(result, 0, result.rank);
  const bool fits = from.exact ? may_divide(to.known, from.known) : !to.exact || may_divide(from.known, to.known);
  if (from.exact && to.exact) result.match(reshape_element_counts_differ, from.known, to.known);
  result.expect(fits, reshape_elements_not_divisible, from.known, to.known);
  return result;
}

constexpr Form transposed(const Form& x, int first, int second) {
  Form result = x;
  const int a = result.checked(first, x.rank, transpose_axis_out_of_range);
  const int b = result.checked(second, x.rank, transpose_axis_out_of_range);
  result.extents[a] = x.extents[b], result.extents[b] = x.extents[a];
  return result;
}

constexpr Form permuted(const Form& x, std::initializer_list<int> axes) {
  Form result{.dtype = x.dtype};
  result.match(ranks_differ, static_cast<int64_t>(axes.size()), x.rank);
  result.checked(axes, x.rank, transpose_axis_out_of_range);
  for (const int axis : axes) result.push(x[axis]);
  return result;
}

constexpr Form squeezed(const Form& x, std::initializer_list<int> axes) {
  Form result{.dtype = x.dtype};
  const uint64_t listed = result.checked(axes, x.rank);
  for (int axis = 0; axis < x.rank; ++axis) {
    if ((listed >> axis & 1) == 0 || !agree(x[axis], 1)) result.push(x[axis]);
  }
  return result;
}

constexpr Form unsqueezed(const Form& x, int given) {
  Form result{.dtype = x.dtype};
  const int axis = result.checked(given, x.rank + 1);
  result.push(x, 0, axis), result.push(1), result.push(x, axis, x.rank);
  return result;
}

constexpr Form flattened(const Form& x, int first, int last) {
  Form result{.dtype = x.dtype};
  const int begin = result.checked(first, x.rank), end = result.checked(last, x.rank) + 1;
  result.expect(begin < end, axis_out_of_range, begin, end);
  const Count joined(x, begin, x.rank > 0 ? end : 0);
  result.push(x, 0, begin), result.push(joined.exact ? joined.known : dyn), result.push(x, end, x.rank);
  return result;
}

constexpr Form indexed(const Form& x) {
  Form result{.dtype = x.dtype};
  result.needs_axes(x, 1);
  result.push(x, 1, x.rank);
  return result;
}

constexpr Form along(Form x, int axis) { return x.checked(axis, x.rank), x; }

/// Over all axes, if none is listed.
constexpr Form reduced(const Form& x, Typing typing, std::initializer_list<int> axes, bool keep) {
  Form result{.dtype = typing(x.dtype)};
  const uint64_t listed = axes.size() == 0 ? ~uint64_t{0} : result.checked(axes, x.rank, reduction_axis_out_of_range);
  for (int axis = 0; axis < x.rank; ++axis) {
    if ((listed >> axis & 1) == 0 || keep) result.push((listed >> axis & 1) == 0 ? x[axis] : 1);
  }
  return result;
}

constexpr Form concatenated(std::initializer_list<Form> parts, int given) {
  Form result = *parts.begin();
  result.needs_axes(result, 1);
  const int joined = result.checked(given, result.rank);
  result.extents[joined] = 0;
  for (const Form& part : parts) {
    result.dtype = promoted(result.dtype, part.dtype);
    result.match(concat_ranks_differ, result.rank, part.rank);
    for (int axis = 0; axis < result.rank; ++axis) {
      const int64_t a = result[axis], b = part[axis];
      result.extents[axis] = axis != joined         ? result.match(concat_extents_differ, a, b)
                             : a == dyn || b == dyn ? dyn
                                                    : a + b;
    }
  }
  return result;
}

constexpr Form multiplied(const Form& a, const Form& b) {
  Form left, right;
  left.push(a, 0, a.rank - 2), right.push(b, 0, b.rank - 2);
  Form result = broadcast({left, right}, a.dtype, matmul_batch_extents_differ);
  result.needs_axes(a, 1), result.needs_axes(b, 1);
  result.match(matmul_inner_dimensions_differ, a[-1], b[b.rank > 1 ? -2 : -1]);
  result.match(b.dtype);
  if (a.rank > 1) result.push(a[-2]);
  if (b.rank > 1) result.push(b[-1]);
  return result;
}

constexpr Form biased(Form result, const Form& weight, std::initializer_list<Form> biases) {
  for (const Form& bias : biases) {
    result.match(ranks_differ, bias.rank, 1);
    result.match(bias_extent_differs, bias[0], weight[0]);
    result.match(bias.dtype);
  }
  return result;
}

constexpr Form projected(const Form& x, const Form& weight) {
  Form result{.dtype = x.dtype};
  result.needs_axes(x, 1);
  result.match(ranks_differ, weight.rank, 2);
  result.match(linear_features_differ, x[-1], weight[1]);
  result.match(weight.dtype);
  result.push(x, 0, x.rank - 1), result.push(weight[0]);
  return result;
}

struct Slide {
  int64_t stride, padding, dilation;
};

/// Appends the number of places for a window along an axis.
constexpr void push_windows(Form& result, int64_t extent, int64_t size, Slide slide) {
  const auto at_least = [&](int64_t value, int least) {
    return result.expect(value >= least, option_too_small, value, least);
  };
  const bool known = at_least(slide.stride, 1) && at_least(slide.padding, 0) && at_least(slide.dilation, 1) &&
                     extent != dyn && size != dyn && at_least(size, 1);
  const int64_t span = (size - 1) * slide.dilation + 1, room = extent + 2 * slide.padding;
  const bool fits = known && result.expect(span <= room, window_larger_than_input, span, room);
  result.push(fits ? (room - span) / slide.stride + 1 : dyn);
}

/// With `dyn` groups, the options are known only at run time.
constexpr Form convolved(const Form& x, const Form& weight, int spatial, Slide slide, int64_t groups) {
  Form result{.dtype = x.dtype};
  if (x.rank != spatial + 1) result.match(ranks_differ, x.rank, spatial + 2);
  result.match(ranks_differ, weight.rank, spatial + 2);
  result.expect(groups != 0 && groups >= dyn, option_too_small, groups, 1);
  const int64_t channels = x[-spatial - 1];
  result.match(conv_channels_differ, channels, times(weight[1], groups));
  result.expect(may_divide(weight[1], channels), conv_groups_not_divisible, channels, weight[1]);
  result.expect(may_divide(groups, weight[0]), conv_groups_not_divisible, weight[0], groups);
  result.match(weight.dtype);
  result.push(x, 0, x.rank - spatial - 1), result.push(weight[0]);
  for (int axis = -spatial; axis < 0; ++axis) push_windows(result, groups == dyn ? dyn : x[axis], weight[axis], slide);
  return result;
}

constexpr Form pooled(const Form& x, int spatial, int64_t size, Slide slide) {
  Form result{.dtype = x.dtype};
  result.needs_axes(x, spatial);
  result.push(x, 0, x.rank - spatial);
  for (int axis = -spatial; axis < 0; ++axis) push_windows(result, x[axis], size, slide);
  return result;
}

constexpr Form resized(const Form& x, std::initializer_list<int64_t> last) {
  Form result{.dtype = x.dtype};
  result.needs_axes(x, static_cast<int>(last.size()));
  result.push(x, 0, x.rank - static_cast<int>(last.size()));
  for (const int64_t extent : last) result.push(extent);
  return result;
}

}  // namespace detail::shaped
}  // namespace mind
