#include "device/cpu/ffi.h"

#include "mind/error.h"

#if __has_include(<ffi.h>)
#include <ffi.h>

#include "support/format.h"
#include "support/library.h"

namespace mind::device::cpu {
namespace {

/// Opened at run time, so that programs which call no function don't need it.
const support::Library& libffi() {
  try {
    static const support::Library& library = *new support::Library(support::Library::open("libffi.so.8"));
    return library;
  } catch (const DeviceError& error) {
    support::fail<DeviceError>("calling a function needs libffi ({}); install libffi8", error.what());
  }
}

ffi_type* type_named(std::string_view name) { return libffi().function<ffi_type>(support::text("ffi_type_{}", name)); }

ffi_type* type_of(DType dtype) {
  if (dtype == f32 || dtype == f64) return type_named(dtype == f32 ? "float" : "double");
  constexpr std::array integers{"uint8", "sint8", "sint16", "sint32", "sint64", "uint8", "uint16", "uint32", "uint64"};
  return type_named(integers.at(static_cast<size_t>(dtype)));
}

class FfiKernel final : public Kernel {
 public:
  FfiKernel(Address function, const std::vector<DType>& parameters)
      : function_(reinterpret_cast<void (*)()>(function)) {
    for (const DType parameter : parameters) types_.push_back(type_of(parameter));
    const auto prepare = libffi().function<decltype(ffi_prep_cif)>("ffi_prep_cif");
    if (prepare(&interface_, FFI_DEFAULT_ABI, types_.size(), type_named("void"), types_.data()) != FFI_OK) {
      throw DeviceError("libffi cannot call a function with this signature");
    }
  }

  void launch(const Launch& launch) const override {
    std::array<void*, 64> on_stack;
    std::vector<void*> on_heap(launch.slots.size() > on_stack.size() ? launch.slots.size() : 0);
    void** const arguments = on_heap.empty() ? on_stack.data() : on_heap.data();
    for (size_t i = 0; i < launch.slots.size(); ++i) arguments[i] = const_cast<uint64_t*>(&launch.slots[i]);
    call_(&interface_, function_, nullptr, arguments);
  }

 private:
  decltype(ffi_call)* call_ = libffi().function<decltype(ffi_call)>("ffi_call");
  void (*function_)();
  std::vector<ffi_type*> types_;
  mutable ffi_cif interface_{};  // libffi only reads it
};

}  // namespace

std::shared_ptr<const Kernel> make_ffi_kernel(Address function, const std::vector<DType>& parameters) {
  return std::make_shared<FfiKernel>(function, parameters);
}

}  // namespace mind::device::cpu
#else
std::shared_ptr<const mind::device::Kernel> mind::device::cpu::make_ffi_kernel(Address, const std::vector<DType>&) {
  throw DeviceError("calling a function needs libffi; install libffi-dev, and build MIND again");
}
#endif
