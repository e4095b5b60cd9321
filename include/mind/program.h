// A function of named tensors: what a model's file loads as, and what is exported, built ahead of time or served.
#pragma once

#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mind/error.h"
#include "mind/jit.h"

namespace mind {

/// A fixed extent, or the name of a dynamic one. Axes of one name have the same extent in each call.
struct AxisSpec {
  template <std::integral I>
  AxisSpec(I fixed) : extent(static_cast<int64_t>(fixed)) {}
  AxisSpec(const char* dynamic) : name(dynamic) {}
  AxisSpec(std::string dynamic) : name(std::move(dynamic)) {}

  bool is_dynamic() const { return extent < 0; }
  bool operator==(const AxisSpec&) const = default;

  int64_t extent = -1;
  std::string name;
};

struct TensorSpec {
  std::string name;
  DType dtype = f32;
  std::vector<AxisSpec> shape = {};
  /// False where a file doesn't even say how many axes there are.
  bool has_shape = true;

  bool operator==(const TensorSpec&) const = default;
  /// `ids: i64[batch, 128]`
  friend std::ostream& operator<<(std::ostream& stream, const TensorSpec& spec);
};

struct ProgramOptions {
  /// By default `output`, or for several `output0`, `output1` and so on.
  std::vector<std::string> outputs = {};
  /// Names for the tensors that the function captures, such as `nn::state_dict(model)`. Others are numbered.
  std::map<std::string, Tensor> weights = {};
  /// The greatest extent that is expected of each dynamic axis. One trace then serves all up to it.
  std::map<std::string, int64_t> bounds = {};
};

namespace detail {

/// From a front end's function, while it is traced: it needs to know what these inputs hold, as they decide a shape.
struct ValuesNeeded : TraceError {
  ValuesNeeded(const std::string& message, std::vector<size_t> positions)
      : TraceError(message), inputs(std::move(positions)) {}
  std::vector<size_t> inputs;
};

/// All that a front end says about a program.
struct ProgramDefinition {
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function;
  std::vector<TensorSpec> inputs, outputs = {};
  std::map<std::string, Tensor> weights = {};
  std::map<std::string, int64_t> bounds = {};
  /// For what the host has to do after each call. It gets the results that follow the outputs.
  std::function<void(std::span<const Tensor>)> finish = {};
};

/// Finds the outputs by a trace.
ProgramDefinition with_outputs(ProgramDefinition definition, const std::vector<std::string>& names);

/// For `jit`: the inputs' axes that have a bound.
std::vector<DynamicAxis> dynamic_axes(const std::vector<TensorSpec>& inputs,
                                      const std::map<std::string, int64_t>& bounds, int64_t least_extent);

template <class F, size_t... positions>
auto spread(F function, std::index_sequence<positions...> /*unused*/) {
  return [shared = std::make_shared<F>(std::move(function))](const std::vector<Tensor>& inputs) {
    const auto result = (*shared)(inputs[positions]...);
    Flat flat;
    Codec<std::decay_t<decltype(result)>>::write(result, flat);
    return flat.tensors;
  };
}

}  // namespace detail

/// A handle: copies share weights and compiled plans. It is thread-safe, and keeps the runtime that is current when it
/// is made. Inputs that don't fit their TensorSpec throw ShapeError or DTypeError, and wrong names throw Error.
class TensorProgram {
 public:
  /// `function`, which may be traced already, takes a tensor for each of `inputs`. It returns a tensor, or a tuple or
  /// vector of them.
  template <class F, size_t count>
  TensorProgram(F function, const TensorSpec (&inputs)[count],  // NOLINT(*-avoid-c-arrays): to deduce the count
                const ProgramOptions& options = {})
      : TensorProgram(
            detail::with_outputs({.function = detail::spread(std::move(function), std::make_index_sequence<count>()),
                                  .inputs = {inputs, inputs + count},
                                  .weights = options.weights,
                                  .bounds = options.bounds},
                                 options.outputs)) {}
  explicit TensorProgram(detail::ProgramDefinition definition);

  const std::vector<TensorSpec>& inputs() const;
  const std::vector<TensorSpec>& outputs() const;
  /// The program's own tensors: it sees what is assigned to them.
  const std::map<std::string, Tensor>& weights() const;
  const std::map<std::string, int64_t>& bounds() const;

  /// Inference, in an Evaluation and without history. It traces as `jit` does. A dynamic axis becomes a symbol once it
  /// has had two extents, and its bound grows as needed. Inside a trace it is `forward`.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;
  /// Likewise, by names.
  std::map<std::string, Tensor> run(const std::map<std::string, Tensor>& inputs) const;
  /// Lazy results, in the caller's modes, that can be differentiated and computed with.
  [[nodiscard]] std::vector<Tensor> forward(const std::vector<Tensor>& inputs) const;
  /// The same function and weights, with the runtime that is current now, and with no plans yet.
  [[nodiscard]] TensorProgram for_current_runtime() const;
  /// For calls in the caller's buffers, in the order of `inputs` and `outputs`. The axes that have bounds stay dynamic,
  /// and the others keep the examples' extents. Throws TraceError if the inputs' values decide a shape.
  [[nodiscard]] PreparedCall prepare(const std::vector<Tensor>& examples) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace mind
