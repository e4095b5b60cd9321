#include "property/case.h"

#include <doctest/doctest.h>

#include "device/cuda/cuda_device.h"
#include "device/gpu/module_backend.h"
#include "device/registry.h"
#include "support/format.h"
#include "tensor/access.h"
#include "tensor/snapshot.h"
#include "uop/evaluate.h"
#include "uop/tensors.h"

namespace mind::property {

using namespace uop;

Case Case::random(uint64_t seed, int64_t most_elements) {
  const Runtime runtime(interpreted());
  Random random(~seed);
  const int64_t most = 2 + random_extent(random, most_elements / 4), least = random.below(2);
  Tensors arguments;
  if (seed % 3 == 2) {
    const Dim symbol = detail::Access::dim(make(Op::Symbol, {}, Variable{"n", 0, least, most}));
    const std::vector<Dim> dims{symbol, random_extent(random, most_elements / most)};
    arguments.push_back(random_tensor(random, random.shuffled(dims), f32));
  }
  const Program program = random_program(seed, arguments, most_elements);
  Case result = of(program.outputs);
  result.arguments.symbols = {random.pick({least, most, random.between(least, most), random.between(least, most)})};
  result.listing = support::text("n = {} of {}\n{}", result.arguments.symbols[0], most, program.listing);
  synchronize();
  return result;
}

Case Case::of(const Tensors& outputs) {
  UOps values;
  for (const Tensor& output : outputs) values.push_back(detail::graph_of(output));
  const auto lock = detail::lock_cells();
  const detail::Snapshot snapshot(values, detail::Snapshot::Starts::constant, false);
  return {snapshot.request(), snapshot.arguments(), ""};
}

std::vector<Elements> Case::run(const RuntimeConfig& config, const exec::Optimizer& optimize) const {
  exec::Context context(config);
  std::vector<Elements> outputs;
  for (const auto& storage :
       exec::make_plan(request, device::find("cpu"), context, optimize)->run(context, arguments)) {
    outputs.push_back(read(request.outputs[outputs.size()], *storage));
  }
  return outputs;
}

Elements Case::read(const UOp& node, const exec::Storage& storage) const {
  Elements values(evaluate(uop::elements_of(node), arguments.symbols));
  const auto* data = reinterpret_cast<const void*>(storage.address());  // NOLINT(performance-no-int-to-ptr)
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = read_element(data, node.dtype(), i);
  return values;
}

void Case::check_against_interpreter(const std::vector<Elements>& outputs) const {
  const std::vector<Elements> expected = run(interpreted());
  for (size_t output = 0; output < expected.size(); ++output) {
    CAPTURE(output);
    CHECK(difference(outputs[output], expected[output], request.outputs[output].dtype()) == "");
  }
}

Target gpu_target(int processors, Target::Language language) {
  const bool amd = language == Target::Language::hip;
  return device::gpu::gpu_target(language, amd ? "gfx90a" : "sm_90", processors, amd ? 64 : 32);
}

Target nvidia_target(int capability, int processors, Target::Language language) {
  const int64_t kibibytes = capability == 90 ? 227 : capability == 80 ? 163 : 99;
  return device::cuda::target_for(language, capability, processors, kibibytes << 10, 13000);
}

}  // namespace mind::property
