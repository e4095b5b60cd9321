// Devices that stand for other processors than the host's.
#pragma once

#include <memory>

#include "device/device.h"

namespace mind::property {

/// The host, with a backend that was made for some of its instructions only.
device::Device& host_with(std::unique_ptr<device::Backend> backend);

/// An AArch64 processor under qemu-aarch64, whose kernels are C or LLVM IR. It puts off building and running them until
/// a result is read, so that one program runs them all. It needs clang-19, llc-19 and ld.lld-19.
device::Device& emulated_aarch64(uop::Target::Language language);

}  // namespace mind::property
