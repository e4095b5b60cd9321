#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "serve/messages/json.h"
#include "support/json_shape.h"

namespace mind::serve {
namespace {

using Json = nlohmann::json;

/// The size of a body is the server's to limit. A tensor of the most axes nests 35 deep.
constexpr support::JsonLimits request_limits{.bytes = SIZE_MAX, .levels = 40, .values = size_t{1} << 22};

Json parse_object(std::string_view text) {
  if (const auto excess = support::find_excess(text, request_limits)) {
    refuse(Status::invalid, "the request's JSON is beyond a limit: {}", *excess);
  }
  try {
    Json root = Json::parse(text);
    if (!root.is_object()) refuse(Status::invalid, "the request must be a JSON object");
    return root;
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    refuse(Status::invalid, "the request is not JSON: {}", cause.substr(cause.find(' ') + 1));  // past the error's id
  }
}

/// Null if it is absent, or JSON's null.
const Json* optional_member(const Json& object, const char* key, Json::value_t type) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (found->type() == type) return &*found;
  const bool is_count = type == Json::value_t::number_unsigned;
  refuse(Status::invalid, "'{}' must be a JSON {}", key, is_count ? "integer of at least 0" : Json(type).type_name());
}

const Json& member(const Json& object, const char* key, Json::value_t type, std::string_view owner) {
  const Json* found = optional_member(object, key, type);
  if (found == nullptr) refuse(Status::invalid, "{} has no '{}'", owner, key);
  return *found;
}

const Json* parameter(const Json& object, const char* key, Json::value_t type) {
  const Json* parameters = optional_member(object, "parameters", Json::value_t::object);
  return parameters != nullptr ? optional_member(*parameters, key, type) : nullptr;
}

bool flag(const Json& object, const char* key, bool otherwise) {
  const Json* given = parameter(object, key, Json::value_t::boolean);
  return given != nullptr ? given->get<bool>() : otherwise;
}

template <std::integral T>
std::optional<T> element_of(const Json& value) {
  const auto exactly = [](auto number) { return std::in_range<T>(number) ? std::optional<T>(number) : std::nullopt; };
  if (value.is_number_unsigned()) return exactly(value.get<uint64_t>());
  if (value.is_number_integer()) return exactly(value.get<int64_t>());
  // 3.0 is what some languages make of 3. Beyond 2^53 it may have been rounded.
  const double real = value.is_number() ? value.get<double>() : NAN;
  return real == std::trunc(real) && std::abs(real) < 0x1p53 ? exactly(static_cast<int64_t>(real)) : std::nullopt;
}

template <>
std::optional<bool> element_of(const Json& value) {
  return value.is_boolean() ? std::optional(value.get<bool>()) : std::nullopt;
}

template <std::floating_point T>
std::optional<T> element_of(const Json& value) {
  if (value.is_number()) return std::isfinite(value.get<T>()) ? std::optional(value.get<T>()) : std::nullopt;
  if (!value.is_string()) return std::nullopt;
  const auto& text = value.get_ref<const std::string&>();
  if (text == "NaN") return std::numeric_limits<T>::quiet_NaN();
  if (text == "Infinity") return std::numeric_limits<T>::infinity();
  return text == "-Infinity" ? std::optional(-std::numeric_limits<T>::infinity()) : std::nullopt;
}

void append_elements(const Array& input, const Json& list, std::string& bytes) {
  with_element_type(input, [&]<class T>(T /*zero*/) {
    for (const Json& value : list) {
      const std::optional<T> element = element_of<T>(value);
      if (!element) {
        refuse(Status::invalid, "element {} of input '{}' is no {}", bytes.size() / sizeof(T), input.name,
               *datatype_of(input.dtype));
      }
      append_element(bytes, *element);
    }
  });
}

void append_nested(const Array& input, const Json& list, size_t axis, std::string& bytes) {
  if (!list.is_array() || std::cmp_not_equal(list.size(), input.shape[axis])) {
    refuse(Status::invalid, "the data of input '{}' must be flat, or nested as its shape [{}] is", input.name,
           support::join(input.shape));
  }
  if (axis + 1 == input.shape.size()) return append_elements(input, list, bytes);
  for (const Json& part : list) append_nested(input, part, axis + 1, bytes);
}

std::string bytes_of_data(const Array& input, const Json& data) {
  std::string bytes;
  if (input.shape.size() > 1 && !data.empty() && data[0].is_array()) {
    append_nested(input, data, 0, bytes);
  } else if (std::cmp_equal(data.size(), element_count(input))) {
    append_elements(input, data, bytes);
  } else {
    refuse(Status::invalid, "input '{}' of the shape [{}] needs {} elements, but has {}", input.name,
           support::join(input.shape), element_count(input), data.size());
  }
  return bytes;
}

/// Takes what is its own from the front of `binary`.
Array read_input(const Json& object, std::string_view& binary) {
  const auto name = member(object, "name", Json::value_t::string, "an input").get<std::string>();
  const std::string owner = "input '" + name + "'";
  std::vector<int64_t> shape;
  for (const Json& given : member(object, "shape", Json::value_t::array, owner)) {
    const std::optional<int64_t> extent = element_of<int64_t>(given);
    if (!extent) refuse(Status::invalid, "the shape of {} must hold integers", owner);
    shape.push_back(*extent);
  }
  const auto datatype = member(object, "datatype", Json::value_t::string, owner).get<std::string>();
  Array input = declare_input(name, datatype, std::move(shape));

  const Json* binary_size = parameter(object, "binary_data_size", Json::value_t::number_unsigned);
  if (binary_size == nullptr) {
    fill_input(input, bytes_of_data(input, member(object, "data", Json::value_t::array, owner)));
    return input;
  }
  if (optional_member(object, "data", Json::value_t::array) != nullptr) {
    refuse(Status::invalid, "{} has both 'data' and 'binary_data_size'", owner);
  }
  const auto size = binary_size->get<size_t>();
  if (size > binary.size()) {
    refuse(Status::invalid, "{} claims {} bytes, but only {} follow the JSON", owner, size, binary.size());
  }
  fill_input(input, std::string(binary.substr(0, size)));
  binary.remove_prefix(size);
  return input;
}

Request::Output read_output(const Json& object, bool binary_by_default) {
  if (const Json* parameters = optional_member(object, "parameters", Json::value_t::object)) {
    for (auto given = parameters->begin(); given != parameters->end(); ++given) check_output_parameter(given.key());
  }
  return {member(object, "name", Json::value_t::string, "an output").get<std::string>(),
          flag(object, "binary_data", binary_by_default)};
}

}  // namespace

Request read_json_request(const Body& body) {
  const std::string_view bytes = body.bytes;
  const size_t length = body.json_length.value_or(bytes.size());
  if (length > bytes.size()) {
    refuse(Status::invalid, "{} is {}, but the body has {} bytes", json_length_header, length, bytes.size());
  }
  const Json root = parse_object(bytes.substr(0, length));
  std::string_view binary = bytes.substr(length);

  Request request{.outputs_are_binary = flag(root, "binary_data_output", false)};
  if (const Json* id = optional_member(root, "id", Json::value_t::string)) request.id = id->get<std::string>();
  for (const Json& input : member(root, "inputs", Json::value_t::array, "the request")) {
    request.inputs.push_back(read_input(input, binary));
  }
  if (!binary.empty()) refuse(Status::invalid, "{} bytes after the JSON belong to no input", binary.size());
  if (const Json* outputs = optional_member(root, "outputs", Json::value_t::array)) {
    for (const Json& output : *outputs) request.outputs.push_back(read_output(output, request.outputs_are_binary));
  }
  return request;
}

}  // namespace mind::serve
