// Tensors are stored as PART.NAME. Numbers are text in the metadata, so that reading them computes nothing.
#include "mind/checkpoint.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>

#include "mind/io.h"
#include "mind/random.h"
#include "nn/check.h"

namespace mind::nn {
namespace {

using Metadata = std::map<std::string, std::string>;

constexpr const char* format_name = "mind.checkpoint";
constexpr int64_t format_version = 1;

std::string part_key(const std::string& part, const char* field) { return "part." + part + "." + field; }

/// Calls `function` with a zero of the C++ type that is stored as `dtype`.
template <class... Types>
void with_type_among(DType dtype, const auto& function) {
  ((dtype == dtype_of<Types> ? function(Types()) : void()), ...);
}

void with_type(DType dtype, const auto& function) {
  with_type_among<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, float, double>(
      dtype, function);
}

/// The shortest text that reads back as the same number.
std::string number_text(const void* number, DType dtype) {
  std::string text;
  with_type(dtype, [&](auto value) {
    std::memcpy(&value, number, sizeof value);
    text = support::text("{}", +value);
  });
  return text;
}

template <class T>
T parsed(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) fail<FormatError>("it has no '{}'", key);
  const std::string& text = found->second;
  std::conditional_t<std::is_same_v<T, bool>, uint8_t, T> value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || (std::is_same_v<T, bool> && value > 1)) {
    fail<FormatError>("'{}' is '{}', which is no {}", key, text, printed(dtype_of<T>));
  }
  return value;
}

void check_format(const Metadata& metadata) {
  if (!metadata.contains("format") || metadata.at("format") != format_name) {
    throw FormatError("it is no checkpoint; plain weights load with load_state_dict");
  }
  const auto version = parsed<int64_t>(metadata, "version");
  if (version < 1 || version > format_version) {
    fail<FormatError>("it is of version {}, and this release reads versions up to {}", version, format_version);
  }
}

DataLoader::State loader_state(const Metadata& metadata, const std::string& part, const DataLoader& loader) {
  const auto field = [&](const char* name) { return parsed<int64_t>(metadata, part_key(part, name)); };
  const int64_t examples = field("examples"), epoch = field("epoch"), position = field("position");
  if (examples != loader.dataset_size()) {
    fail<FormatError>("'{}' had {} examples, and now has {}", part, examples, loader.dataset_size());
  }
  if (epoch < 0 || epoch > int64_t{1} << 62 || position < 0 || position > examples) {
    fail<FormatError>("'{}' cannot be at position {} of epoch {}", part, position, epoch);
  }
  return {parsed<uint64_t>(metadata, part_key(part, "seed")), epoch, position};
}

}  // namespace

Checkpoint::Checkpoint(std::vector<Part> parts) : parts_(std::move(parts)) {
  std::set<std::string> names;
  for (const Part& part : parts_) {
    if (part.name_.empty() || part.name_.find('.') != std::string::npos || !names.insert(part.name_).second) {
      fail<Error>("Checkpoint: each part needs a name of its own, without a dot; '{}' is none", part.name_);
    }
  }
}

Checkpoint Checkpoint::with(Part part) const {
  std::vector<Part> parts = parts_;
  parts.push_back(std::move(part));
  return Checkpoint(std::move(parts));
}

StateDict Checkpoint::tensors() const {
  std::map<std::string, StateDict> all;
  for (const Part& part : parts_) {
    if (part.tensors_) all[part.name_] = part.tensors_();
  }
  return state_dict(all);
}

void Checkpoint::save(const std::filesystem::path& path) const {
  detail::require_outside_jit("Checkpoint::save");
  const RandomState random = get_rng_state();
  Metadata metadata{{"format", format_name},
                    {"version", std::to_string(format_version)},
                    {"random.seed", std::to_string(random.seed)},
                    {"random.draws", std::to_string(random.draws)}};
  for (const Part& part : parts_) {
    if (part.number_ != nullptr) metadata[part_key(part.name_, "value")] = number_text(part.number_, part.dtype_);
    if (part.loader_ == nullptr) continue;
    const DataLoader::State state = part.loader_->state();
    metadata[part_key(part.name_, "examples")] = std::to_string(part.loader_->dataset_size());
    metadata[part_key(part.name_, "seed")] = std::to_string(state.seed);
    metadata[part_key(part.name_, "epoch")] = std::to_string(state.epoch);
    metadata[part_key(part.name_, "position")] = std::to_string(state.position);
  }
  save_safetensors(path, tensors(), {.metadata = std::move(metadata)});
}

void Checkpoint::load(const std::filesystem::path& path) const {
  detail::require_outside_jit("Checkpoint::load");
  const Metadata metadata = load_safetensors_metadata(path);
  StateDict stored = load_safetensors(path);
  std::erase_if(stored, [&](const auto& entry) {
    return std::ranges::count(parts_, entry.first.substr(0, entry.first.find('.')), &Part::name_) == 0;
  });

  // These cannot fail, and wait until all else has succeeded.
  std::vector<std::function<void()>> changes;
  try {
    check_format(metadata);
    const RandomState random{parsed<uint64_t>(metadata, "random.seed"), parsed<uint64_t>(metadata, "random.draws")};
    changes.emplace_back([random] { set_rng_state(random); });
    for (const Part& part : parts_) {
      if (DataLoader* loader = part.loader_) {
        changes.emplace_back(
            [loader, state = loader_state(metadata, part.name_, *loader)] { loader->set_state(state); });
      }
      if (part.number_ == nullptr) continue;
      with_type(part.dtype_, [&]<class T>(T) {
        const T value = parsed<T>(metadata, part_key(part.name_, "value"));
        changes.emplace_back([number = part.number_, value] { std::memcpy(number, &value, sizeof value); });
      });
    }
    load_state_dict(tensors(), stored);
  } catch (const FormatError& error) {
    fail<FormatError>("{}: {}", path.string(), error.what());
  }
  for (const auto& change : changes) change();
}

}  // namespace mind::nn
