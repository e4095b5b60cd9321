#include "serve/messages/protocol.h"

#include <algorithm>
#include <array>

#include "mind/memory.h"

namespace mind::serve {
namespace {

/// A cause may quote the request, and gRPC drops an answer with long headers.
constexpr size_t longest_cause = 1024;
constexpr size_t most_axes = 32;
constexpr int64_t most_elements = int64_t{1} << 40;

using Datatype = std::pair<DType, std::string_view>;
constexpr std::array datatypes = std::to_array<Datatype>({{bool_, "BOOL"},
                                                          {i8, "INT8"},
                                                          {i16, "INT16"},
                                                          {i32, "INT32"},
                                                          {i64, "INT64"},
                                                          {u8, "UINT8"},
                                                          {u16, "UINT16"},
                                                          {u32, "UINT32"},
                                                          {u64, "UINT64"},
                                                          {f16, "FP16"},
                                                          {bf16, "BF16"},
                                                          {f32, "FP32"},
                                                          {f64, "FP64"}});

std::string as_message(std::string_view cause) {
  std::string message(cause.substr(0, longest_cause));
  std::ranges::replace(message, '\0', '?');  // or `what` would end there
  return message;
}

}  // namespace

Refusal::Refusal(Status kind, std::string_view cause) : Error(as_message(cause)), status(kind) {}

Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const ShapeError& error) {
    return {Status::invalid, error.what()};
  } catch (const IndexError& error) {
    return {Status::invalid, error.what()};
  } catch (const LimitError& error) {
    return {Status::unavailable, error.what()};
  } catch (const CancelledError& error) {
    return {Status::unavailable, error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::unavailable, "the server is out of memory"};
  } catch (const std::exception& error) {
    return {Status::failed, error.what()};
  } catch (...) {
    return {Status::failed, "the model threw what is no std::exception"};
  }
}

const char* server_version() { return MIND_VERSION; }

std::optional<std::string_view> datatype_of(DType dtype) {
  const auto* const found = std::ranges::find(datatypes, dtype, &Datatype::first);
  return found != datatypes.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<int64_t> extents_of(const TensorSpec& spec) {
  std::vector<int64_t> extents;
  for (const AxisSpec& axis : spec.shape) extents.push_back(axis.is_dynamic() ? -1 : axis.extent);
  return spec.has_shape ? extents : std::vector<int64_t>{-1};
}

Array declare_input(std::string name, std::string_view datatype, std::vector<int64_t> shape) {
  const auto* const found = std::ranges::find(datatypes, datatype, &Datatype::second);
  if (found == datatypes.end()) {
    refuse(Status::invalid, "input '{}' has the datatype '{}', which is none of {}", name, datatype,
           support::join(datatypes, ", ", [](const Datatype& known) { return known.second; }));
  }
  if (shape.size() > most_axes) refuse(Status::invalid, "input '{}' has more than {} axes", name, most_axes);
  int64_t room = most_elements;
  for (const int64_t extent : shape) {
    if (extent < 0 || extent > room) {
      refuse(Status::invalid, "input '{}' cannot have the shape [{}]", name, support::join(shape));
    }
    room /= std::max<int64_t>(extent, 1);
  }
  return {std::move(name), found->first, std::move(shape)};
}

int64_t element_count(const Array& array) {
  int64_t count = 1;
  for (const int64_t extent : array.shape) count *= extent;
  return count;
}

void fill_input(Array& input, std::string bytes) {
  const size_t size = element_size(input.dtype), count = element_count(input);
  if (bytes.size() != count * size) {
    refuse(Status::invalid, "input '{}' of the shape [{}] needs {} elements in {} bytes, but has {} bytes", input.name,
           support::join(input.shape), count, count * size, bytes.size());
  }
  if (input.dtype == bool_ && std::ranges::any_of(bytes, [](unsigned char byte) { return byte > 1; })) {
    refuse(Status::invalid, "input '{}' has a bool that is neither 0 nor 1", input.name);
  }
  input.bytes = std::move(bytes);
}

void check_output_parameter(std::string_view key) {
  if (key == "classification" || key.starts_with("shared_memory")) {
    refuse(Status::invalid, "the parameter '{}' belongs to an extension that this server lacks", key);
  }
}

}  // namespace mind::serve
