#include "jit/trial.h"

#include <algorithm>

#include "jit/plan.h"
#include "uop/build.h"
#include "uop/chain.h"
#include "uop/evaluate.h"
#include "uop/rewrite.h"

namespace mind::exec {
namespace {

/// A bound may be far above any extent that is used.
constexpr int64_t typical_extent = 512;

/// Floats near 1, which keep sums and products normal, and integers that are small enough to be indices.
std::string ordinary_elements(int64_t count, DType dtype) {
  constexpr int kinds = 61;
  std::array<uop::Bits, kinds> values{};
  for (int i = 0; i < kinds; ++i) {
    const Scalar value = uop::is_float(dtype) ? Scalar(0.97 + i / 1024.0) : Scalar(dtype == bool_ ? i % 2 : i);
    values.at(i) = uop::to_bits(value, dtype);
  }
  std::string bytes(bytes_of(count, dtype), '\0');
  for (int64_t i = 0; i < count; ++i) uop::write_element(bytes.data(), dtype, i, values.at(support::mix(0, i) % kinds));
  return bytes;
}

}  // namespace

Trial::Trial(const uop::UOp& kernel, device::Device& device, Context& context) : device_(device), context_(context) {
  for (const uop::UOp& symbol : uop::find_all(kernel, uop::Op::Symbol)) {
    if (uop::is_piece_index(symbol)) continue;
    const auto& [name, slot, min, max] = symbol.as<uop::Variable>();
    symbols_.resize(std::max<size_t>(symbols_.size(), slot + 1));
    symbols_[slot] = std::clamp(typical_extent, min, max);
  }
  // Now, as lowering may change the type of a buffer's elements.
  for (const uop::UOp& buffer : uop::find_all(kernel, uop::Op::Buffer)) {
    if (!uop::is_local(buffer)) address_of(buffer);
  }
}

device::Address Trial::address_of(const uop::UOp& buffer) {
  StoragePtr& storage = buffers_[buffer.as<uop::Binding>().slot];
  if (storage) return storage->address();
  const int64_t count = std::max<int64_t>(uop::evaluate(buffer[0], symbols_), 1);
  storage = context_.allocate(device_, bytes_of(count, buffer.dtype()));
  const std::string elements = ordinary_elements(count, buffer.dtype());
  device_.upload(storage->address(), elements.data(), elements.size());
  return storage->address();
}

double Trial::time(const codegen::Generated& code, const device::Kernel& loaded, int launches) {
  std::vector<uint64_t> slots;
  for (const uop::UOp& parameter : code.parameters) {
    slots.push_back(parameter.is(uop::Op::Buffer)   ? address_of(parameter)
                    : parameter.is(uop::Op::Number) ? uop::to_bits(1, parameter.dtype())
                                                    : static_cast<uint64_t>(uop::evaluate(parameter, symbols_)));
  }
  const device::Launch launch{slots, uop::evaluate(code.shards, symbols_), context_.config().max_threads};
  if (launch.shards <= 0) return 0;
  const double seconds = device_.time([&] {
    for (int i = 0; i < launches; ++i) loaded.launch(launch);
  });
  return seconds / launches;
}

}  // namespace mind::exec
