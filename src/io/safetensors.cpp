#include "io/safetensors.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "mind/error.h"
#include "mind/memory.h"

namespace mind::io {
namespace {

using Json = nlohmann::json;

/// In the order of DType.
constexpr std::array<std::string_view, 15> dtype_names = {
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F8_E4M3", "F8_E5M2", "F16", "BF16", "F32", "F64"};
constexpr const char* metadata_key = "__metadata__";
/// The format's own limit.
constexpr size_t most_json_bytes = 100'000'000;

/// A first pass, which builds nothing. It finds what a tree would hide, a repeated key, and what would make one huge.
class JsonCheck final : public nlohmann::json_sax<Json> {
 public:
  JsonCheck(const Source& file, std::string_view text) : file_(file), text_(text) {}

  void run() {
    if (text_.size() > most_json_bytes) file_.fail("its JSON is longer than {} bytes", most_json_bytes);
    // The parser would take it for the end.
    if (const size_t null = text_.find('\0'); null != text_.npos) fail_at(null);
    Json::sax_parse(text_, this);
  }

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(int64_t /*value*/) override { return count(); }
  bool number_unsigned(uint64_t /*value*/) override { return count(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return count(); }
  bool string(std::string& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    if (!keys_.back().insert(name).second) file_.fail("the name {} appears twice", quote(name));
    return true;
  }
  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    fail_at(std::min(position - 1, text_.size()));
  }

 private:
  static constexpr size_t most_values = 1 << 21, most_levels = 16;

  [[noreturn]] void fail_at(size_t offset) const {
    file_.fail("its JSON is invalid at offset {}, where it reads {}", offset, quote(text_.substr(offset, 24)));
  }
  bool count() {
    if (++values_ > most_values) file_.fail("its JSON has more than {} values", most_values);
    return true;
  }
  bool enter() {
    if (keys_.size() == most_levels) file_.fail("its JSON is nested more than {} deep", most_levels);
    keys_.emplace_back();
    return count();
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  const Source& file_;
  std::string_view text_;
  std::vector<std::set<std::string>> keys_;
  size_t values_ = 0;
};

Json parse_object(const Source& file, std::string_view text) {
  JsonCheck(file, text).run();
  Json json = Json::parse(text);
  if (!json.is_object()) file.fail("its JSON is not an object");
  return json;
}

/// Only what could be loaded again.
std::string serialize(const Json& json, int indent) {
  try {
    std::string text = json.dump(indent);
    JsonCheck({"save_safetensors: the header would be too large", {}, nullptr}, text).run();
    return text;
  } catch (const Json::type_error&) {
    throw Error("save_safetensors: names and metadata must be valid UTF-8");
  }
}

Strings strings_in(const Source& file, const Json& json, const char* key) {
  if (!json.is_object() || !std::ranges::all_of(json, &Json::is_string)) {
    file.fail("{} is missing, or is not a map of strings", key);
  }
  return json.get<Strings>();
}

std::vector<uint64_t> numbers_in(const Source& tensor, const Json& json, const char* key) {
  if (!json.is_array() || !std::ranges::all_of(json, &Json::is_number_unsigned)) {
    tensor.fail("its {} is missing, or is not a list of 64-bit numbers from 0 up", key);
  }
  return json.get<std::vector<uint64_t>>();
}

/// `tensor` has the tensor's name, and the data of them all.
Array read_array(Source tensor, Json& entry) {
  if (!entry.is_object() || !entry["dtype"].is_string()) tensor.fail("it has no dtype");
  const auto dtype_name = entry["dtype"].get<std::string>();
  const size_t dtype = std::ranges::find(dtype_names, dtype_name) - dtype_names.begin();
  if (dtype == dtype_names.size()) {
    tensor.fail("its dtype, {}, is not one of {}", quote(dtype_name), support::join(dtype_names));
  }
  const std::vector<uint64_t> offsets = numbers_in(tensor, entry["data_offsets"], "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) tensor.fail("its data_offsets are not a start and an end");
  tensor.bytes = tensor.range(offsets[0], offsets[1] - offsets[0], "its data");
  return {static_cast<DType>(dtype), numbers_in(tensor, entry["shape"], "shape"), std::move(tensor)};
}

/// The format wants each byte to belong to exactly one tensor.
void check_tiling(const Source& file, std::string_view data, const std::map<std::string, Array>& arrays) {
  std::vector<const Source*> parts;
  for (const auto& [name, array] : arrays) {
    if (!array.data.bytes.empty()) parts.push_back(&array.data);
  }
  std::ranges::sort(parts, {}, [](const Source* part) { return part->bytes.data(); });
  const char* end = data.data();
  for (const Source* part : parts) {
    if (part->bytes.data() < end) part->fail("its data overlaps another tensor's");
    if (part->bytes.data() > end) part->fail("the {} bytes before it belong to no tensor", part->bytes.data() - end);
    end += part->bytes.size();
  }
  const size_t left = data.data() + data.size() - end;
  if (left > 0) file.fail("its last {} bytes belong to no tensor", left);
}

}  // namespace

Safetensors read_safetensors(const Source& file) {
  constexpr size_t start = sizeof(uint64_t);
  if (file.bytes.size() < start || file.number<uint64_t>(0, "") > file.bytes.size()) file.reject_other_formats();
  const auto length = file.number<uint64_t>(0, "the header's length");
  Json header = parse_object(file, file.range(start, length, "the safetensors header"));
  const std::string_view data = file.bytes.substr(start + length);

  Safetensors contents;
  for (auto& [name, entry] : header.get_ref<Json::object_t&>()) {
    if (name != metadata_key) {
      const Source tensor{support::text("{}: tensor {}", file.name, quote(name)), data, file.owner};
      contents.arrays.emplace(name, read_array(tensor, entry));
    } else if (!entry.is_null()) {
      contents.metadata = strings_in(file, entry, metadata_key);
    }
  }
  check_tiling(file, data, contents.arrays);
  return contents;
}

void write_safetensors(support::AtomicFile& file, const Tensors& tensors, const Strings& metadata) {
  if (tensors.contains(metadata_key)) support::fail<Error>("save_safetensors: the name {} is reserved", metadata_key);
  // The format allows no gaps, so tensors are aligned by putting wide elements first.
  std::multimap<size_t, const Tensors::value_type*, std::greater<>> ordered;
  for (const auto& named : tensors) ordered.emplace(element_size(named.second.dtype()), &named);

  Json header = Json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  uint64_t offset = 0;
  for (const auto& [size, named] : ordered) {
    const auto& [name, tensor] = *named;
    Json& entry = header[name];
    entry["dtype"] = dtype_names[static_cast<size_t>(tensor.dtype())];
    entry["shape"] = Json::array();
    for (const Dim& extent : tensor.shape()) entry["shape"].push_back(extent.value());
    entry["data_offsets"].push_back(offset);
    entry["data_offsets"].push_back(offset += size_in_bytes(tensor));
  }

  constexpr size_t cache_line = 64;
  std::string text = serialize(header, -1), length;
  while ((sizeof(uint64_t) + text.size()) % cache_line != 0) text += ' ';
  append_number<uint64_t>(length, text.size());
  file.append(length + text);
  for (const auto& [size, named] : ordered) file.append(HostBytes(named->second).bytes);
}

Strings read_index(const Source& file) {
  file.reject_other_formats();
  return strings_in(file, parse_object(file, file.bytes)["weight_map"], "weight_map");
}

void write_index(support::AtomicFile& file, const Strings& shard_of, uint64_t total_bytes) {
  Json index;
  index["metadata"]["total_size"] = total_bytes;
  index["weight_map"] = shard_of;
  file.append(serialize(index, 2) + "\n");
}

bool is_utf8(const std::string& text) {
  try {
    return !Json(text).dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

}  // namespace mind::io
