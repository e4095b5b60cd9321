// Feeding a program batches.
#include <cmath>

#include "mind/data_loader.h"
#include "mind/elementwise.h"
#include "mind/language.h"
#include "mind/reductions.h"
#include "support/format.h"
#include "support/public_types.h"

namespace mind {
namespace {

constexpr int64_t usual_batch_size = 64;

Tensor data_for(const TensorSpec& input, const std::map<std::string, Tensor>& data) {
  const std::string wanted = support::printed(input);
  if (!data.contains(input.name)) {
    const auto name = [](const auto& entry) { return entry.first; };
    support::fail<Error>("the data has nothing for the input {}; it has {}", wanted,
                         data.empty() ? "no tensor" : support::join(data, ", ", name));
  }
  const Tensor& given = data.at(input.name);
  if (support::is_floating(given.dtype()) && !support::is_floating(input.dtype))
    support::fail<DTypeError>("the data for the input {} holds floats", wanted);
  if (input.shape.empty() && given.numel() == 1) return given.reshape({}).cast(input.dtype).realize();
  bool fits = given.rank() == std::ssize(input.shape);
  for (int axis = 1; fits && axis < given.rank(); ++axis)
    fits = input.shape[axis].is_dynamic() || given.size(axis) == input.shape[axis].extent;
  if (!fits) support::fail<ShapeError>("the data for the input {} is {}", wanted, support::printed(given.shape()));
  return given.dtype() == input.dtype ? given : given.cast(input.dtype).realize();
}

nn::DataLoaderOptions loader_options(const TensorProgram& step, const TrainingOptions& options) {
  nn::DataLoaderOptions loading{.batch_size = options.batch_size, .shuffle = true, .seed = options.seed};
  for (const TensorSpec& input : step.inputs()) {
    if (input.shape.empty() || input.shape[0].is_dynamic()) continue;
    if (loading.batch_size != 0 && loading.batch_size != input.shape[0].extent) {
      support::fail<ShapeError>("the input '{}' takes batches of {}, not {}", input.name, input.shape[0].extent,
                                loading.batch_size);
    }
    loading.batch_size = input.shape[0].extent;
    loading.drop_last = true;
  }
  if (loading.batch_size == 0) loading.batch_size = usual_batch_size;
  return loading;
}

bool is_finite(const Tensor& weight) {
  return !support::is_floating(weight.dtype()) || all(isfinite(weight)).item<bool>();
}

}  // namespace

void train_program(const TensorProgram& step, const std::map<std::string, Tensor>& data,
                   const TrainingOptions& options) {
  if (options.epochs < 0) throw Error("train_program: epochs cannot be negative");
  std::vector<Tensor> inputs, examples;
  for (const TensorSpec& input : step.inputs()) {
    inputs.push_back(data_for(input, data));
    if (!input.shape.empty()) examples.push_back(inputs.back());
  }
  if (examples.empty()) throw Error("train_program: no input has an axis for the examples");
  nn::DataLoader loader(examples, loader_options(step, options));
  if (loader.size() == 0)
    support::fail<Error>("train_program: {} examples don't make one batch", loader.dataset_size());
  std::map<std::string, Tensor> finite = step.weights();  // a mask may hold infinities from the start
  std::erase_if(finite, [](const auto& entry) { return !is_finite(entry.second); });
  for (int64_t epoch = 1; epoch <= options.epochs; ++epoch) {
    TrainingProgress progress{epoch, 0, loader.size(), 0};
    double seen = 0;
    for (const nn::DataLoader::Batch& batch : loader) {
      for (size_t i = 0, next = 0; i < inputs.size(); ++i)
        inputs[i] = step.inputs()[i].shape.empty() ? inputs[i] : batch[next++];
      const std::vector<Tensor> outputs = step(inputs);
      const double loss =
          outputs.empty() ? 0 : (outputs[0].numel() == 1 ? outputs[0] : mean(outputs[0].cast(f32))).item<double>();
      if (!std::isfinite(loss))
        support::fail<Error>("the loss is {} at step {} of epoch {}; try a lower rate", loss, progress.step + 1, epoch);
      const auto count = static_cast<double>(batch[0].size(0).value());
      progress.loss += (loss - progress.loss) * count / (seen += count);
      ++progress.step;
      if (options.progress) options.progress(progress);
    }
  }
  synchronize();
  // No loss has seen what the last step wrote.
  for (const auto& [name, weight] : finite) {
    if (!is_finite(weight)) support::fail<Error>("the weight '{}' is no longer finite; try a lower rate", name);
  }
}

}  // namespace mind
