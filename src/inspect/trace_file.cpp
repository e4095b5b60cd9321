// An execution trace as JSON. docs/debugging.md has the format.
#include <cmath>
#include <nlohmann/json.hpp>

#include "inspect/json.h"
#include "mind/inspect.h"
#include "support/atomic_file.h"
#include "support/json_shape.h"
#include "support/public_types.h"
#include "support/source.h"

namespace mind {
namespace {

using Json = nlohmann::json;
using Value = ExecutionTrace::Value;
using inspect::json_list;
using inspect::json_string;
using inspect::json_strings;
using support::text;

constexpr std::string_view trace_format = "mind-trace";
constexpr int trace_version = 1;
constexpr support::JsonLimits trace_limits{.bytes = size_t{1} << 32, .levels = 16, .values = size_t{1} << 28};

/// JSON has no numbers for what is not finite.
std::string element_json(const Scalar& element) {
  if (element.dtype() == u64) return std::to_string(element.as<uint64_t>());
  if (element.dtype() != f64) return std::to_string(element.as<int64_t>());
  const auto real = element.as<double>();
  return std::isfinite(real) ? Json(real).dump() : std::isnan(real) ? R"("nan")" : real > 0 ? R"("inf")" : R"("-inf")";
}

std::string value_json(const Value& value) {
  return text(R"({{"name": {}, "node": {}, "dtype": "{}", "shape": [{}], "hash": {}{}}})", json_string(value.name),
              json_string(value.node), support::printed(value.dtype), support::join(value.shape),
              json_string(value.hash),
              value.elements.empty() ? "" : R"(, "elements": )" + json_list(value.elements, element_json));
}

std::string kernel_json(const ExecutionTrace::Kernel& kernel) {
  return text(R"({{"name": {}, "modules": {}, "operations": {}, "results": {}}})", json_string(kernel.name),
              json_strings(kernel.modules), json_strings(kernel.operations), json_list(kernel.results, value_json));
}

std::string computation_json(const ExecutionTrace::Computation& computation) {
  constexpr std::string_view next_line = ",\n              ";
  return text(
      "\n {{\"device\": {}, \"backend\": {}, \"graph\": {},\n  \"inputs\":  {},\n  \"kernels\": {},\n  \"outputs\": "
      "{}}}",
      json_string(computation.device), json_string(computation.backend), json_string(computation.graph),
      json_list(computation.inputs, value_json, next_line), json_list(computation.kernels, kernel_json, next_line),
      json_list(computation.outputs, value_json, next_line));
}

/// Each function fails, naming the field, for one that is absent or of another type.
class TraceReader {
 public:
  explicit TraceReader(const support::Source& file) : file_(file) {}

  ExecutionTrace read(const Json& json) const {
    if (!json.is_object() || json.value("format", Json()) != trace_format) file_.fail("it is no trace of MIND's");
    const int64_t version = integer(field(json, "version"));
    if (version != trace_version) file_.fail("it is of version {}, and this release reads {}", version, trace_version);
    return {strings(json, "devices"), strings(json, "capabilities"),
            list(json, "computations", &TraceReader::computation)};
  }

 private:
  const Json& field(const Json& object, const char* key) const {
    if (!object.is_object() || !object.contains(key)) file_.fail("'{}' is missing", key);
    return object[key];
  }

  template <class Item>
  std::vector<Item> list(const Json& object, const char* key, Item (TraceReader::*read_item)(const Json&) const) const {
    if (!field(object, key).is_array()) file_.fail("'{}' is no list", key);
    std::vector<Item> items;
    for (const Json& item : object[key]) items.push_back((this->*read_item)(item));
    return items;
  }

  std::string string(const Json& json) const {
    if (!json.is_string()) file_.fail("a name or a hash is {}, not a string", json.type_name());
    return json.get<std::string>();
  }
  std::vector<std::string> strings(const Json& object, const char* key) const {
    return list(object, key, &TraceReader::string);
  }

  int64_t integer(const Json& json) const {
    if (!json.is_number_unsigned() || json.get<uint64_t>() > INT64_MAX)
      file_.fail("a version or an extent is no whole number");
    return json.get<int64_t>();
  }

  Scalar element(const Json& json) const {
    if (json.is_number_float()) return json.get<double>();
    if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) return json.get<uint64_t>();
    if (json.is_number()) return json.get<int64_t>();
    if (json != "nan" && json != "inf" && json != "-inf") file_.fail("an element is no number");
    return json == "nan" ? NAN : json == "inf" ? INFINITY : -INFINITY;
  }

  DType dtype(const std::string& name) const {
    if (const std::optional<DType> found = support::dtype_named(name)) return *found;
    file_.fail("{} is no dtype", support::quote(name));
  }

  Value value(const Json& json) const {
    Value read{string(field(json, "name")), string(field(json, "node")), dtype(string(field(json, "dtype"))),
               list(json, "shape", &TraceReader::integer), string(field(json, "hash"))};
    if (!json.contains("elements")) return read;
    read.elements = list(json, "elements", &TraceReader::element);
    double count = 1;
    for (const int64_t extent : read.shape) count *= static_cast<double>(extent);
    if (count != static_cast<double>(read.elements.size()))
      file_.fail("the elements of {} don't fill its shape", support::quote(read.name));
    return read;
  }

  ExecutionTrace::Kernel kernel(const Json& json) const {
    return {string(field(json, "name")), strings(json, "modules"), strings(json, "operations"),
            list(json, "results", &TraceReader::value)};
  }

  ExecutionTrace::Computation computation(const Json& json) const {
    return {string(field(json, "device")),
            string(field(json, "backend")),
            string(field(json, "graph")),
            list(json, "inputs", &TraceReader::value),
            list(json, "kernels", &TraceReader::kernel),
            list(json, "outputs", &TraceReader::value)};
  }

  const support::Source& file_;
};

}  // namespace

void save_trace(const std::filesystem::path& path, const ExecutionTrace& trace) {
  const std::string json =
      text(R"({{"format": "{}", "version": {}, "devices": {}, "capabilities": {}, "computations": {}}})"
           "\n",
           trace_format, trace_version, json_strings(trace.devices), json_strings(trace.capabilities),
           json_list(trace.computations, computation_json, ","));
  if (const auto excess = support::find_excess(json, trace_limits)) {
    support::fail<LimitError>("cannot write {}, as it could not be loaded: {}; trace less, or without values",
                              path.native(), *excess);
  }
  support::replace_file(path, json);
}

ExecutionTrace load_trace(const std::filesystem::path& path) {
  const support::Source file = support::map_file(path);
  if (const auto excess = support::find_excess(file.bytes, trace_limits)) file.fail_with(*excess);
  const Json json = Json::parse(file.bytes, nullptr, false);
  if (json.is_discarded() || file.bytes.find('\0') != std::string_view::npos) file.fail("it is not JSON");
  return TraceReader(file).read(json);
}

}  // namespace mind
