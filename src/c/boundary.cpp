#include "c/boundary.h"

#include <array>
#include <new>

namespace mind::c {
namespace {

// Not a string: keeping a message can't fail, and needs no destructor that a thread's last calls might outlive.
thread_local std::array<char, 4096> last_message = {};

mind_status keep_message(mind_status status, std::string_view message) noexcept {
  last_message[message.copy(last_message.data(), last_message.size() - 1)] = '\0';
  return status;
}

template <class E>
bool is_a(const std::exception& error) {
  return dynamic_cast<const E*>(&error) != nullptr;
}

mind_status status_of(const std::exception& error) {
  if (is_a<ArgumentError>(error)) return MIND_ARGUMENT_ERROR;
  if (is_a<ShapeError>(error)) return MIND_SHAPE_ERROR;
  if (is_a<DTypeError>(error)) return MIND_DTYPE_ERROR;
  if (is_a<IndexError>(error)) return MIND_INDEX_ERROR;
  if (is_a<DeviceError>(error)) return MIND_DEVICE_ERROR;
  if (is_a<CompileError>(error)) return MIND_COMPILE_ERROR;
  if (is_a<TraceError>(error)) return MIND_TRACE_ERROR;
  if (is_a<LimitError>(error)) return MIND_LIMIT_ERROR;
  if (is_a<FormatError>(error)) return MIND_FORMAT_ERROR;
  if (is_a<CapabilityError>(error)) return MIND_CAPABILITY_ERROR;
  return MIND_ERROR;
}

}  // namespace

mind_status report_exception() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return keep_message(MIND_LIMIT_ERROR, "the host is out of memory");
  } catch (const std::exception& error) {
    return keep_message(status_of(error), error.what());
  } catch (...) {
    return keep_message(MIND_ERROR, "an exception of an unknown type");
  }
}

}  // namespace mind::c

const char* mind_last_error() { return mind::c::last_message.data(); }
const char* mind_version() { return MIND_VERSION; }
