#include "serve/model.h"

#include <algorithm>

#include "mind/memory.h"
#include "mind/modes.h"
#include "serve/graph/rows.h"
#include "support/printed.h"

namespace mind::serve {
namespace {

using support::printed;

/// Bounds for the axes that have none: a batch, and the others. Those are halved until the program can be traced, as a
/// table of positions may be shorter.
constexpr int64_t least_batch_bound = 64, greatest_other_bound = 1024, least_other_bound = 32;

std::string bounds_text(const Extents& bounds) {
  const auto show = [](const auto& bound) { return support::text("{} up to {}", bound.first, bound.second); };
  return support::join(bounds, ", ", show);
}

Extents bounds_for(const TensorProgram& program, int64_t batch, int64_t other) {
  Extents bounds = program.bounds();
  for (const TensorSpec& input : program.inputs()) {
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis].is_dynamic()) bounds.try_emplace(input.shape[axis].name, axis == 0 ? batch : other);
    }
  }
  return bounds;
}

Tensor tensor_of(const Array& array) { return from_bytes(as_bytes(std::span(array.bytes)), array.shape, array.dtype); }

std::vector<Tensor> smallest_inputs(const std::vector<TensorSpec>& specs) {
  std::vector<Tensor> inputs;
  for (const TensorSpec& spec : specs) {
    Array zeros{spec.name, spec.dtype};
    for (const AxisSpec& axis : spec.shape) zeros.shape.push_back(axis.is_dynamic() ? 1 : axis.extent);
    zeros.bytes.resize(element_count(zeros) * element_size(spec.dtype));
    inputs.push_back(tensor_of(zeros));
  }
  return inputs;
}

void bind_extents(const TensorSpec& spec, const Array& input, Extents& extents) {
  const auto reject = [&](const std::string& reason) {
    refuse(Status::invalid, "the model takes {}, not {}{}", printed(spec),
           printed(TensorSpec{input.name, input.dtype, {input.shape.begin(), input.shape.end()}}), reason);
  };
  if (input.dtype != spec.dtype || (spec.has_shape && input.shape.size() != spec.shape.size())) reject("");
  for (size_t i = 0; i < spec.shape.size(); ++i) {
    const AxisSpec& axis = spec.shape[i];
    if (!axis.is_dynamic()) {
      if (input.shape[i] != axis.extent) reject("");
    } else if (const int64_t bound = extents.try_emplace(axis.name, input.shape[i]).first->second;
               bound != input.shape[i]) {
      reject(support::text(", since {} is {} elsewhere", axis.name, bound));
    }
  }
}

Tensor joined_input(std::span<const Call* const> calls, size_t position) {
  if (calls.size() == 1) return tensor_of(calls[0]->inputs[position]);
  Array joined = calls[0]->inputs[position];
  for (const Call* call : calls.subspan(1)) {
    joined.shape[0] += call->rows;
    joined.bytes += call->inputs[position].bytes;
  }
  return tensor_of(joined);
}

/// Appends to the outputs of each call its own rows of `result`.
void deal_out(const std::string& name, const Tensor& result, std::span<const Call* const> calls,
              std::vector<Arrays>& outputs) {
  const std::vector<std::byte> all = to_bytes(result);
  std::string_view bytes(reinterpret_cast<const char*>(all.data()), all.size());
  std::vector<int64_t> shape;
  for (const Dim& extent : result.shape()) shape.push_back(extent.value());
  if (calls.size() == 1) return outputs[0].push_back({name, result.dtype(), shape, std::string(bytes)});

  int64_t rows = 0;
  for (const Call* call : calls) rows += call->rows;
  const int64_t extent_of_row = shape[0] / rows, bytes_of_row = std::ssize(bytes) / rows;
  for (size_t i = 0; i < calls.size(); ++i) {
    shape[0] = calls[i]->rows * extent_of_row;
    outputs[i].push_back({name, result.dtype(), shape, std::string(bytes.substr(0, calls[i]->rows * bytes_of_row))});
    bytes.remove_prefix(calls[i]->rows * bytes_of_row);
  }
}

}  // namespace

Model::Model(const TensorProgram& program, int64_t max_batch_size)
    : program_(program.for_current_runtime()), max_batch_size_(max_batch_size) {
  for (const std::vector<TensorSpec>* specs : {&program.inputs(), &program.outputs()}) {
    for (const TensorSpec& spec : *specs) {
      if (!datatype_of(spec.dtype)) support::fail<DTypeError>("the protocol has no datatype for {}", printed(spec));
    }
  }
}

void Model::choose_bounds() {
  for (int64_t other = greatest_other_bound; other >= least_other_bound; other /= 2) {
    const Extents bounds = bounds_for(program_, std::max(max_batch_size_, least_batch_bound), other);
    if (untraceable_ && bounds == bounds_) return;
    bounds_ = bounds;
    try {
      batching_obstacle_ = find_batching_obstacle(program_, bounds_);
      return untraceable_.reset();
    } catch (const TraceError& error) {
      untraceable_ = error.what();
    } catch (const Error& error) {
      if (bounds_.empty()) throw;  // with no symbols to blame, no input would fit
      untraceable_ = error.what();
    }
  }
}

void Model::compile() {
  choose_bounds();
  if (untraceable_) return;
  const auto traced = jit([this](const std::vector<Tensor>& inputs) { return program_.forward(inputs); },
                          {.dynamic = detail::dynamic_axes(program_.inputs(), bounds_, 1)});
  const NoGrad no_grad;
  const Evaluation evaluation;
  try {
    traced.warm_up(smallest_inputs(program_.inputs()));
  } catch (const LimitError& error) {
    if (bounds_.empty()) throw;
    support::fail<LimitError>("{}; that is for {}, and lower bounds need less", error.what(), bounds_text(bounds_));
  }
  compiled_ = traced;
  if (batching_obstacle_ || max_batch_size_ == 1) return;
  batch_axis_ = program_.inputs()[0].shape[0].name;
  max_batch_size_ = std::min(max_batch_size_, bounds_.at(batch_axis_));
}

std::string Model::description() const {
  if (untraceable_) {
    return "compiled  as requests come\nbatching  none: one trace cannot serve all requests: " + *untraceable_ + '\n';
  }
  const std::string batching = !batch_axis_.empty() ? support::text("up to {} rows of {}", max_batch_size_, batch_axis_)
                                                    : "none: " + batching_obstacle_.value_or("it is turned off");
  return support::text("compiled  for {}\nbatching  {}\n",
                       bounds_.empty() ? "the model's shapes" : bounds_text(bounds_), batching);
}

Call Model::check(Arrays inputs) const {
  const std::vector<TensorSpec>& specs = program_.inputs();
  for (const Array& input : inputs) {
    if (std::ranges::count(specs, input.name, &TensorSpec::name) == 0) {
      refuse(Status::invalid, "there is no input '{}'; the inputs are {}", input.name,
             support::join(specs, ", ", printed<TensorSpec>));
    }
  }
  Call call;
  for (const TensorSpec& spec : specs) {
    const auto count = std::ranges::count(inputs, spec.name, &Array::name);
    if (count != 1) refuse(Status::invalid, "an input is {}: {}", count == 0 ? "missing" : "repeated", printed(spec));
    call.inputs.push_back(std::move(*std::ranges::find(inputs, spec.name, &Array::name)));
    bind_extents(spec, call.inputs.back(), call.extents);
  }
  for (const auto& [axis, bound] : program_.bounds()) {
    const int64_t extent = call.extents.at(axis);
    if (extent > bound) refuse(Status::invalid, "{} is {}, which is beyond its bound of {}", axis, extent, bound);
  }
  const auto is_within = [&](const auto& axis) { return axis.second > 0 && axis.second <= bounds_.at(axis.first); };
  call.is_compiled = compiled_ && std::ranges::all_of(call.extents, is_within);
  if (call.is_compiled && !batch_axis_.empty()) call.rows = call.extents.extract(batch_axis_).mapped();
  return call;
}

std::vector<Arrays> Model::run(std::span<const Call* const> calls) const {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < program_.inputs().size(); ++i) inputs.push_back(joined_input(calls, i));
  const NoGrad no_grad;
  const Evaluation evaluation;
  const std::vector<Tensor> results = calls[0]->is_compiled ? compiled_(inputs) : program_(inputs);
  synchronize();  // reports a bad index now, and not to the next call, even if there is no output to read
  std::vector<Arrays> outputs(calls.size());
  for (size_t i = 0; i < results.size(); ++i) deal_out(program_.outputs().at(i).name, results[i], calls, outputs);
  return outputs;
}

}  // namespace mind::serve
