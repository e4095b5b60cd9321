// A model as safetensors files: one, or shards with an index.
#include <algorithm>
#include <set>

#include "io/safetensors.h"
#include "mind/error.h"
#include "mind/io.h"

namespace mind {
namespace {

namespace fs = std::filesystem;
using namespace io;
using support::fail;

constexpr std::string_view file_suffix = ".safetensors", index_suffix = ".safetensors.index.json";

bool is_index(const fs::path& path) { return path.extension() == ".json"; }

/// A link that leads nowhere is there too.
bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    names.insert(entry->path().filename());
  }
  if (error) fail<Error>("cannot read {}: {}", folder.native(), error.message());
  return names;
}

/// The names that Hugging Face gives, in the order that it tries them; else the only file of its kind.
fs::path weights_in(const fs::path& folder) {
  const std::set<std::string> names = names_in(folder);
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (names.contains(usual)) return folder / usual;
  }
  for (const std::string_view suffix : {index_suffix, file_suffix}) {
    std::set<std::string> found = names;
    std::erase_if(found, [&](const std::string& name) { return !name.ends_with(suffix); });
    if (found.empty()) continue;
    if (found.size() > 1) fail<FormatError>("{}: name one of its files, {}", folder.native(), support::join(found));
    if (found.begin()->find("-of-0") != std::string::npos) {
      fail<FormatError>("{}: it has a shard, {}, but no index", folder.native(), *found.begin());
    }
    return folder / *found.begin();
  }
  const bool pickled = names.contains("pytorch_model.bin") || names.contains("pytorch_model.bin.index.json");
  fail<FormatError>("{}: the folder has no .safetensors file{}", folder.native(),
                    pickled ? ", only a pickled PyTorch checkpoint, which is never loaded" : "");
}

/// Links are followed wherever they lead, as a download cache is made of them.
fs::path shard_path(const Source& index, const fs::path& folder, const std::string& name) {
  const fs::path relative = name;
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0 ||
      name.find('\0') != std::string::npos) {
    index.fail("the shard {} is outside its folder", quote(name));
  }
  std::error_code ignored;
  if (!fs::is_regular_file(folder / relative, ignored)) index.fail("the shard {} is missing", quote(name));
  return folder / relative;
}

Safetensors read_shards(const fs::path& path) {
  const Source index = map_file(path);
  std::map<std::string, std::vector<std::string>> listed;
  for (const auto& [tensor, shard] : read_index(index)) listed[shard].push_back(tensor);
  Safetensors all;
  for (const auto& [name, tensors] : listed) {
    Safetensors shard = read_safetensors(map_file(shard_path(index, path.parent_path(), name)));
    for (const std::string& tensor : tensors) {
      if (!shard.arrays.contains(tensor))
        index.fail("the tensor {} is not in its shard, {}", quote(tensor), quote(name));
    }
    all.metadata.merge(shard.metadata);
    all.arrays.merge(shard.arrays);
    if (!shard.arrays.empty()) index.fail("the tensor {} is in two shards", quote(shard.arrays.begin()->first));
  }
  return all;
}

Safetensors read_model(fs::path path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) path = weights_in(path);
  return is_index(path) ? read_shards(path) : read_safetensors(map_file(path));
}

void write_file(const fs::path& path, const Tensors& tensors, const Strings& metadata) {
  support::AtomicFile file(path);
  write_safetensors(file, tensors, metadata);
  file.commit();
}

std::vector<Tensors> cut_into_shards(const Tensors& tensors, uint64_t limit) {
  std::vector<Tensors> shards;
  uint64_t filled = 0;
  for (const auto& [name, tensor] : tensors) {
    filled += size_in_bytes(tensor);
    if (shards.empty() || (limit > 0 && filled > limit)) {
      shards.emplace_back();
      filled = size_in_bytes(tensor);
    }
    shards.back().emplace(name, tensor);
  }
  return shards;
}

/// What the names of an index's shards begin with: `model-`.
std::string shard_prefix(const fs::path& index) {
  const std::string name = index.filename();
  return (name.ends_with(index_suffix) ? name.substr(0, name.size() - index_suffix.size()) : index.stem().native()) +
         "-";
}

/// A name that no file has, so that the old model stays whole until the new index replaces its own.
std::string new_shard_name(const fs::path& index, size_t number, size_t count) {
  const std::string stem = support::text("{}{:05}-of-{:05}", shard_prefix(index), number, count);
  for (int attempt = 0;; ++attempt) {
    std::string name = support::text("{}{}{}", stem, attempt == 0 ? "" : support::text(".{}", attempt), file_suffix);
    if (!is_there(index.parent_path() / name)) return name;
  }
}

/// Those that an index lists, and that are named as its own.
std::set<std::string> own_shards(const fs::path& index) {
  std::set<std::string> names;
  try {
    for (const auto& [tensor, shard] : read_index(map_file(index))) {
      const bool own = shard.starts_with(shard_prefix(index)) && shard.ends_with(file_suffix) &&
                       shard.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
      if (own && is_there(index.parent_path() / shard)) names.insert(shard);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an index that is absent or damaged lists none
  }
  return names;
}

void remove_files(const fs::path& folder, const std::set<std::string>& names) {
  std::error_code ignored;
  for (const std::string& name : names) fs::remove(folder / name, ignored);
}

void write_shards(const fs::path& path, const Tensors& tensors, const SafetensorsOptions& options) {
  support::AtomicFile index(path);
  const std::set<std::string> old = own_shards(path);
  const std::vector<Tensors> shards = cut_into_shards(tensors, options.max_shard_bytes);
  std::set<std::string> written;
  try {
    Strings shard_of;
    uint64_t total_bytes = 0;
    for (const Tensors& shard : shards) {
      const std::string name = new_shard_name(path, written.size() + 1, shards.size());
      write_file(path.parent_path() / name, shard, options.metadata);
      written.insert(name);
      for (const auto& [key, tensor] : shard) {
        shard_of[key] = name;
        total_bytes += size_in_bytes(tensor);
      }
    }
    write_index(index, shard_of, total_bytes);
    index.commit();
  } catch (...) {
    remove_files(path.parent_path(), written);
    throw;
  }
  remove_files(path.parent_path(), old);
}

}  // namespace

std::map<std::string, Tensor> load_safetensors(const fs::path& path) {
  const Safetensors model = read_model(path);
  for (const auto& [name, array] : model.arrays) check_data(array);
  Tensors tensors;
  for (const auto& [name, array] : model.arrays) tensors.emplace(name, to_tensor(array));
  return tensors;
}

std::map<std::string, std::string> load_safetensors_metadata(const fs::path& path) { return read_model(path).metadata; }

void save_safetensors(const fs::path& path, const std::map<std::string, Tensor>& tensors,
                      const SafetensorsOptions& options) {
  if (options.max_shard_bytes > 0 && !is_index(path)) {
    fail<Error>("save_safetensors: shards need the path of an index, such as model{}, not {}", index_suffix,
                path.native());
  }
  prepare_to_save("save_safetensors", tensors);
  if (is_index(path)) return write_shards(path, tensors, options);
  write_file(path, tensors, options.metadata);
}

}  // namespace mind
