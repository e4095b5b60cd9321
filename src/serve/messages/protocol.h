// What the Open Inference Protocol's messages hold, whichever way they travel.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mind/program.h"
#include "support/format.h"

namespace mind::serve {

/// By HTTP's numbers.
enum class Status : uint16_t {
  ok = 200,
  invalid = 400,
  unauthenticated = 401,
  not_found = 404,
  wrong_method = 405,
  too_large = 413,
  overloaded = 429,
  failed = 500,
  unavailable = 503,
};

/// What a client gets in place of an answer.
struct Refusal : Error {
  Refusal(Status kind, std::string_view cause);
  Status status;
};

template <class... Arguments>
[[noreturn]] void refuse(Status status, fmt::format_string<const Arguments&...> cause, const Arguments&... arguments) {
  throw Refusal(status, support::text<Arguments...>(cause, arguments...));
}

/// For the exception that is being handled.
Refusal current_refusal();

/// A tensor in the host's memory: row-major and little-endian.
struct Array {
  std::string name;
  DType dtype = f32;
  std::vector<int64_t> shape = {};
  std::string bytes = {};
};
using Arrays = std::vector<Array>;

struct Request {
  struct Output {
    std::string name;
    /// Over HTTP: whether it follows the JSON as bytes.
    bool is_binary = false;
  };

  std::string id = {};
  Arrays inputs = {};
  /// None stands for all.
  std::vector<Output> outputs = {};
  bool outputs_are_binary = false;
};

inline constexpr const char *server_name = "mind", *model_version = "1", *binary_extension = "binary_tensor_data";
const char* server_version();

/// As the protocol spells it. Nothing for 8-bit floats.
std::optional<std::string_view> datatype_of(DType dtype);
/// With -1 for a dynamic axis, as metadata has it.
std::vector<int64_t> extents_of(const TensorSpec& spec);

/// An input as yet without bytes. Refuses an unknown datatype, and a shape that no tensor could have.
Array declare_input(std::string name, std::string_view datatype, std::vector<int64_t> shape);
int64_t element_count(const Array& array);
/// Refuses bytes that are not those of its shape and dtype.
void fill_input(Array& input, std::string bytes);
/// Refuses the parameters of Triton's other extensions, since an answer that ignored them would be misread.
void check_output_parameter(std::string_view key);

/// Calls `visit` with a zero of the input's type. Refuses the floats that C++ lacks, which only travel as bytes.
template <class Visit>
void with_element_type(const Array& array, Visit visit) {
  switch (array.dtype) {
    case bool_: return visit(bool{});
    case i8: return visit(int8_t{});
    case i16: return visit(int16_t{});
    case i32: return visit(int32_t{});
    case i64: return visit(int64_t{});
    case u8: return visit(uint8_t{});
    case u16: return visit(uint16_t{});
    case u32: return visit(uint32_t{});
    case u64: return visit(uint64_t{});
    case f32: return visit(float{});
    case f64: return visit(double{});
    default: refuse(Status::invalid, "'{}' holds 16-bit floats, which only travel as binary data", array.name);
  }
}

template <class T>
void append_element(std::string& bytes, T element) {
  bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
}

}  // namespace mind::serve
