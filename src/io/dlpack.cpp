#include "mind/dlpack.h"

#include <algorithm>
#include <array>
#include <utility>

#include "io/array.h"
#include "io/dlpack_abi.h"
#include "mind/error.h"
#include "mind/memory.h"

namespace mind {
namespace {

using namespace io::dlpack;
using support::fail;

/// In the order of DType.
constexpr std::array<DataType, 15> data_types = {{
    {Code::boolean, 8},
    {Code::signed_, 8},
    {Code::signed_, 16},
    {Code::signed_, 32},
    {Code::signed_, 64},
    {Code::unsigned_, 8},
    {Code::unsigned_, 16},
    {Code::unsigned_, 32},
    {Code::unsigned_, 64},
    {Code::e4m3fn, 8},
    {Code::e5m2, 8},
    {Code::ieee, 16},
    {Code::bfloat, 16},
    {Code::ieee, 32},
    {Code::ieee, 64},
}};

DType dtype_of_array(const Array& array) {
  const size_t found = std::ranges::find(data_types, array.dtype) - data_types.begin();
  if (found < data_types.size()) return static_cast<DType>(found);
  fail<DTypeError>("from_dlpack: MIND has no dtype for the code {} with {} bits and {} lanes",
                   static_cast<int>(array.dtype.code), array.dtype.bits, array.dtype.lanes);
}

Device device_of_array(const Array& array) {
  switch (array.device_type) {
    case DeviceType::cpu:
    case DeviceType::cuda_host:
    case DeviceType::rocm_host: return "cpu";
    case DeviceType::rocm: return support::text("hip:{}", array.device_id);
    case DeviceType::cuda:
    case DeviceType::cuda_managed: return support::text("cuda:{}", array.device_id);
  }
  fail<DeviceError>("from_dlpack: the device type {} is not the CPU, CUDA or ROCm",
                    static_cast<int>(array.device_type));
}

std::pair<DeviceType, int> type_and_number(const Device& device) {
  const std::string& name = device.name();
  if (name == "cpu") return {DeviceType::cpu, 0};
  if (name.starts_with("cuda:")) return {DeviceType::cuda, std::stoi(name.substr(5))};
  if (name.starts_with("hip:")) return {DeviceType::rocm, std::stoi(name.substr(4))};
  fail<DeviceError>("to_dlpack: cannot lend memory of {}; move the tensor with to()", name);
}

template <class Managed>
std::shared_ptr<Managed> take_over(void* managed) {
  if (managed == nullptr) throw Error("from_dlpack: the pointer is null");
  return {static_cast<Managed*>(managed), [](Managed* unused) {
            if (unused->deleter != nullptr) unused->deleter(unused);
          }};
}

Tensor wrap(const Array& array, std::shared_ptr<const void> owner, bool immutable) {
  if (array.rank < 0 || std::cmp_greater(array.rank, io::most_axes) || (array.rank > 0 && array.shape == nullptr)) {
    fail<ShapeError>("from_dlpack: needs a shape of 0 to {} axes, and ndim is {}", io::most_axes, array.rank);
  }
  BlobOptions options{.device = device_of_array(array), .owner = std::move(owner), .immutable = immutable};
  if (array.strides != nullptr) options.strides.assign(array.strides, array.strides + array.rank);
  const char* data = array.data == nullptr ? nullptr : static_cast<const char*>(array.data) + array.byte_offset;
  return from_blob(data, std::span(array.shape, array.rank), dtype_of_array(array), options);
}

std::shared_ptr<const void> lent_memory(const Tensor& tensor, const DLPackOptions& options) {
  std::shared_ptr<const void> memory = data_ptr(tensor);
  if (!options.copy) return memory;
  // A mere clone may share memory, but never a blob's.
  return data_ptr(from_blob(memory.get(), tensor.shape(), tensor.dtype(), {.device = tensor.device()}).clone());
}

template <class Managed>
Managed* lend(const Tensor& tensor, const DLPackOptions& options) {
  struct Loan {
    std::shared_ptr<const void> memory;
    std::array<int64_t, io::most_axes> shape = {}, strides = {};
    Managed managed = {};
  };
  const auto [device_type, device_id] = type_and_number(tensor.device());
  auto loan = std::make_unique<Loan>(Loan{lent_memory(tensor, options)});
  int64_t stride = 1;
  for (int axis = tensor.rank(); axis-- > 0;) {
    loan->shape[axis] = tensor.size(axis).value();
    loan->strides[axis] = std::exchange(stride, stride * std::max<int64_t>(loan->shape[axis], 1));
  }
  Managed& managed = loan->managed;
  managed.array = {.data = tensor.numel() == 0 ? nullptr : const_cast<void*>(loan->memory.get()),
                   .device_type = device_type,
                   .device_id = device_id,
                   .rank = tensor.rank(),
                   .dtype = data_types[static_cast<size_t>(tensor.dtype())],
                   .shape = loan->shape.data(),
                   .strides = loan->strides.data(),
                   .byte_offset = 0};
  managed.deleter = [](Managed* unused) { delete static_cast<Loan*>(unused->manager); };
  managed.manager = loan.release();
  return &managed;
}

}  // namespace

Tensor from_dlpack(DLManagedTensor* managed) {
  const auto owner = take_over<Legacy>(managed);
  return wrap(owner->array, owner, false);
}

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  const auto owner = take_over<Versioned>(managed);
  if (owner->major_version != 1) {
    fail<FormatError>("from_dlpack: MIND knows DLPack 1, not {}.{}", owner->major_version, owner->minor_version);
  }
  // Read-only binds the consumer alone: the producer may still write.
  return wrap(owner->array, owner, (owner->flags & Versioned::is_copied) != 0);
}

DLManagedTensor* to_dlpack(const Tensor& tensor, const DLPackOptions& options) {
  return reinterpret_cast<DLManagedTensor*>(lend<Legacy>(tensor, options));
}

DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor, const DLPackOptions& options) {
  auto* managed = lend<Versioned>(tensor, options);
  managed->flags = options.copy ? Versioned::is_copied : Versioned::read_only;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

}  // namespace mind
