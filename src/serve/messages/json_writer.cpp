#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>

#include "serve/messages/json.h"

namespace mind::serve {
namespace {

/// What is not UTF-8 is replaced.
std::string in_quotes(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string tensor_members(const std::string& name, DType dtype, const std::vector<int64_t>& shape) {
  return support::text(R"("name":{},"datatype":"{}","shape":[{}])", in_quotes(name), *datatype_of(dtype),
                       support::join(shape, ","));
}

std::string json_metadata(const std::vector<TensorSpec>& specs) {
  return support::join(specs, ",", [](const TensorSpec& spec) {
    return '{' + tensor_members(spec.name, spec.dtype, extents_of(spec)) + '}';
  });
}

template <class T>
void append_number(std::string& json, T number) {
  std::array<char, 32> text{};
  char *const first = text.data(), *const last = first + text.size();
  if constexpr (std::is_same_v<T, bool>) {
    json += number ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    json.append(first, std::to_chars(first, last, number).ptr);
  } else if (!std::isfinite(number)) {
    json += std::isnan(number) ? R"("NaN")" : number > 0 ? R"("Infinity")" : R"("-Infinity")";
  } else if (number == 0) {
    json += std::signbit(number) ? "-0.0" : "0.0";  // -0 would be read as an integer
  } else {
    // The shortest digits of a float may round to another, in a client that reads them as a double first.
    constexpr int digits = std::numeric_limits<T>::max_digits10;
    json.append(first, std::to_chars(first, last, number, std::chars_format::general, digits).ptr);
  }
}

void append_data(std::string& json, const Array& output) {
  json += R"(,"data":[)";
  with_element_type(output, [&]<class T>(T element) {
    for (size_t offset = 0; offset < output.bytes.size(); offset += sizeof element) {
      std::memcpy(&element, output.bytes.data() + offset, sizeof element);
      if (offset > 0) json += ',';
      append_number(json, element);
    }
  });
  json += ']';
}

}  // namespace

Body json_response(const std::string& model, const Request& request, const Arrays& outputs) {
  std::string json = support::text(R"({{"model_name":{},"model_version":"{}",)", in_quotes(model), model_version);
  if (!request.id.empty()) json += R"("id":)" + in_quotes(request.id) + ',';
  json += R"("outputs":[)";
  std::vector<const Array*> binary;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Array& output = outputs[i];
    json += (i == 0 ? "{" : ",{") + tensor_members(output.name, output.dtype, output.shape);
    if (request.outputs.empty() ? request.outputs_are_binary : request.outputs[i].is_binary) {
      json += support::text(R"(,"parameters":{{"binary_data_size":{}}})", output.bytes.size());
      binary.push_back(&output);
    } else {
      append_data(json, output);
    }
    json += '}';
  }
  Body body{std::move(json += "]}")};
  if (!binary.empty()) body.json_length = body.bytes.size();
  for (const Array* output : binary) body.bytes += output->bytes;
  return body;
}

std::string json_server_metadata() {
  return support::text(R"({{"name":"{}","version":"{}","extensions":["{}"]}})", server_name, server_version(),
                       binary_extension);
}

std::string json_model_metadata(const std::string& model, const TensorProgram& program) {
  return support::text(R"({{"name":{},"versions":["{}"],"platform":"{}","inputs":[{}],"outputs":[{}]}})",
                       in_quotes(model), model_version, server_name, json_metadata(program.inputs()),
                       json_metadata(program.outputs()));
}

std::string json_error(const std::string& cause) { return R"({"error":)" + in_quotes(cause) + '}'; }

}  // namespace mind::serve
