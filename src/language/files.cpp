#include "language/files.h"

#include "language/evaluator.h"
#include "mind/io.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/source.h"

namespace mind::language {
namespace {

std::string string_at(const Call& call, size_t place) {
  const Expression* argument = argument_at(call, place);
  return argument != nullptr ? std::get<std::string>(std::get<Literal>(argument->form).value) : "";
}

std::string extension_of(const std::filesystem::path& path) { return support::lowercase(path.extension().native()); }

}  // namespace

Tensor load_for(const Call& load) {
  const std::string path = string_at(load, 0), name = string_at(load, 1);
  if (extension_of(path) == ".npy") return load_npy(path);
  const std::map<std::string, Tensor> tensors = extension_of(path) == ".npz" ? load_npz(path) : load_safetensors(path);
  if (name.empty() && tensors.size() == 1) return tensors.begin()->second;
  if (tensors.contains(name)) return tensors.at(name);
  if (name.empty())
    support::fail<FormatError>(R"({} holds {} tensors; name one, as in load(path, "weight"))", path, tensors.size());
  support::fail<FormatError>("{} holds no tensor {}", path, support::quote(name));
}

void save_all(const std::vector<std::pair<const Call*, Tensor>>& savings) {
  std::map<std::string, std::map<std::string, Tensor>> files;
  for (const auto& [call, tensor] : savings) {
    const std::string path = string_at(*call, 0), given = extension_of(path) == ".npy" ? "value" : string_at(*call, 2);
    const Name* variable = std::get_if<Name>(&argument_at(*call, 1)->form);
    files[path][!given.empty() ? given : variable != nullptr ? variable->text : "value"] = tensor;
  }
  for (const auto& [path, tensors] : files) {
    const std::string extension = extension_of(path);
    extension == ".npy"   ? save_npy(path, tensors.begin()->second)
    : extension == ".npz" ? save_npz(path, tensors)
                          : save_safetensors(path, tensors);
  }
}

}  // namespace mind::language
