#include <iterator>

#include "c/boundary.h"
#include "c/handles.h"
#include "mind/io.h"

namespace mind::c {
extern "C" {

mind_status mind_tensor_map_create(mind_tensor_map** map) {
  return returning(map, [] { return new mind_tensor_map; });
}

void mind_tensor_map_destroy(mind_tensor_map* map) { delete map; }

mind_status mind_tensor_map_set(mind_tensor_map* map, const char* name, const mind_tensor* tensor) {
  return guarded(
      [&] { non_null(map, "map")->entries.insert_or_assign(non_null(name, "name"), *non_null(tensor, "tensor")); });
}

mind_status mind_tensor_map_get(const mind_tensor_map* map, const char* name, const mind_tensor** tensor) {
  return returning(tensor, [&] {
    const auto& entries = non_null(map, "map")->entries;
    if (const auto found = entries.find(non_null(name, "name")); found != entries.end()) return &found->second;
    const std::string names = support::join(entries, ", ", [](const auto& entry) { return entry.first; });
    support::fail<Error>("there is no tensor '{}'; the map has {}", name, entries.empty() ? "none" : names);
  });
}

mind_status mind_tensor_map_get_count(const mind_tensor_map* map, size_t* count) {
  return returning(count, [&] { return non_null(map, "map")->entries.size(); });
}

mind_status mind_tensor_map_get_name(const mind_tensor_map* map, size_t position, const char** name) {
  return returning(name, [&] {
    check_position(position, non_null(map, "map")->entries.size(), "tensors");
    return std::next(map->entries.begin(), static_cast<ptrdiff_t>(position))->first.c_str();
  });
}

mind_status mind_tensor_map_load_safetensors(const mind_runtime* runtime, const char* path, mind_tensor_map** map) {
  return returning(map, [&] {
    const mind_runtime maker = mind_runtime::of(runtime);
    const Runtime::Scope scope = maker.enter();
    return new mind_tensor_map(maker, load_safetensors(non_null(path, "path")));
  });
}

mind_status mind_tensor_map_save_safetensors(const mind_tensor_map* map, const char* path) {
  return guarded([&] {
    const auto& entries = non_null(map, "map")->entries;
    const Runtime::Scope scope = (entries.empty() ? mind_runtime{} : entries.begin()->second.runtime).enter();
    save_safetensors(non_null(path, "path"), map->tensors());
  });
}

}  // extern "C"
}  // namespace mind::c
