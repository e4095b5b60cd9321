// Everything that MIND throws. After any of these the library is still usable.
#pragma once

#include <stdexcept>

namespace mind {

struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};
/// Extents or axes that don't fit the operation.
struct ShapeError : Error {
  using Error::Error;
};
/// An element type that the operation doesn't take.
struct DTypeError : Error {
  using Error::Error;
};
/// An index outside its axis. One that is held in a tensor is reported by the next read or `synchronize`.
struct IndexError : Error {
  using Error::Error;
};
/// An unknown or absent device or backend, a driver failure, or tensors on different devices.
struct DeviceError : Error {
  using Error::Error;
};
/// A generated kernel that its compiler rejected.
struct CompileError : Error {
  using Error::Error;
};
/// Something that a traced function cannot do, or a traced value used outside its trace.
struct TraceError : Error {
  using Error::Error;
};
/// Memory or time ran out.
struct LimitError : Error {
  using Error::Error;
};
/// Work that `Runtime::cancel` or `PreparedCall::cancel` stopped.
struct CancelledError : Error {
  using Error::Error;
};
/// What `check_kernels` or `check_nan` found.
struct CheckError : Error {
  using Error::Error;
};
/// A file that is damaged, or not what it claims to be.
struct FormatError : Error {
  using Error::Error;
};
/// A program needs an authority that it was not granted.
struct CapabilityError : Error {
  using Error::Error;
};

}  // namespace mind
