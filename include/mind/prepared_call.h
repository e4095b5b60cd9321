// A traced function for a host with deadlines. docs/real_time.md has the rules.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>

#include "mind/tensor.h"

namespace mind {

namespace detail {

class Prepared;

/// Row-major elements in the caller's memory, on the function's device.
template <class Void>
struct Buffer {
  Buffer(Void* start, size_t size_in_bytes) : data(start), bytes(size_in_bytes) {}
  /// A vector, an array or a span, whose elements must be of the tensor's type.
  template <std::ranges::contiguous_range Range>
    requires Number<std::ranges::range_value_t<Range>> &&
                 std::is_convertible_v<decltype(std::ranges::data(std::declval<Range&>())), Void*>
  Buffer(Range&& elements)  // NOLINT(bugprone-forwarding-reference-overload): a Buffer is no range
      : data(std::ranges::data(elements)),
        bytes(std::ranges::size(elements) * sizeof(std::ranges::range_value_t<Range>)),
        dtype(dtype_of<std::ranges::range_value_t<Range>>) {}

  Void* data;
  size_t bytes;
  std::optional<DType> dtype;
};

/// A span that braces can make.
template <class T>
struct Buffers : std::span<const T> {
  using std::span<const T>::span;
  Buffers(std::initializer_list<T> list) : std::span<const T>(list.begin(), list.size()) {}
};

}  // namespace detail

using InputBuffer = detail::Buffer<const void>;
using OutputBuffer = detail::Buffer<void>;

/// What `prepare` makes of a traced function or a program. It holds all the memory that a call needs, so calls
/// allocate nothing and take no lock. One thread at a time may use it; any may `cancel`.
///
/// It sees the tensors that the function captures as they were when it was made, and assigns copies of its own.
class PreparedCall {
 public:
  explicit PreparedCall(std::unique_ptr<detail::Prepared> state);
  PreparedCall(PreparedCall&& other) noexcept;
  PreparedCall& operator=(PreparedCall&& other) noexcept;
  /// Cancels a call that is under way, and waits for it to end.
  ~PreparedCall();

  /// A buffer for each tensor among the arguments, and among the results. An output may overlap no other buffer.
  void operator()(detail::Buffers<InputBuffer> inputs, detail::Buffers<OutputBuffer> outputs);

  /// The same without waiting. The buffers are in use until the call is done.
  void start(detail::Buffers<InputBuffer> inputs, detail::Buffers<OutputBuffer> outputs);
  [[nodiscard]] bool is_done();
  /// Throws what the call threw.
  void wait();
  /// A call that is under way throws CancelledError, and changes no state, unless it is too near its end.
  void cancel() noexcept;

  /// Later calls go to this `cudaStream_t` or `hipStream_t`, in order with the host's own work there.
  void use_stream(void* stream);
  /// Of a dynamic axis or Dim, for later calls. At first it is the example's.
  void set_extent(std::string_view name, int64_t extent);

  /// With the present extents.
  size_t input_bytes(size_t input) const;
  size_t output_bytes(size_t output) const;

  // These three allocate.
  Shape output_shape(size_t output) const;
  /// Takes the present values of the captured tensors: new weights, or a state to start again from.
  void load_captures();
  /// Gives the captured tensors what the calls so far have assigned.
  void store_captures();

 private:
  detail::Prepared& state() const;
  std::unique_ptr<detail::Prepared> state_;
};

}  // namespace mind
