#include "files.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "mind/io.h"
#include "mind/onnx.h"
#include "support/atomic_file.h"
#include "support/environment.h"
#include "support/format.h"

namespace mindc {
namespace {

namespace fs = std::filesystem;
using mind::Error;
using mind::support::fail;

bool has_extension(const fs::path& path, const char* extension) {
  return mind::support::lowercase(path.extension().native()) == extension;
}

fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored);
}

/// Where the name ends in NAME=FILE: after the longest of the program's that fits. npos if none does.
size_t end_of_name(const std::string& option, const mind::TensorProgram& program) {
  size_t longest = 0;
  for (const mind::TensorSpec& input : program.inputs()) {
    if (option.starts_with(input.name + "=")) longest = std::max(longest, input.name.size());
  }
  return longest > 0 ? longest : option.npos;
}

Tensors load_option(const std::string& option, const mind::TensorProgram& program) {
  const size_t known = end_of_name(option, program);
  if (holds_named_tensors(option)) {
    if (known == option.npos || exists(status_of(option))) return load_named_tensors(option);
    fail<Error>("the tensors in {0} have names already: write --input {0}", option.substr(known + 1));
  }
  const size_t sign = known != option.npos ? known : option.find('=');
  const fs::path path = option.substr(sign + 1);
  if (path.empty()) fail<Error>("--input {} names no file", option);
  return {{option.substr(0, sign), has_extension(path, ".pb") ? mind::load_onnx_tensor(path) : mind::load_npy(path)}};
}

}  // namespace

bool holds_named_tensors(const fs::path& path) {
  return has_extension(path, ".safetensors") || has_extension(path, ".npz");
}

Tensors load_named_tensors(const fs::path& path) {
  return has_extension(path, ".npz") ? mind::load_npz(path) : mind::load_safetensors(path);
}

Tensors load_inputs(const std::vector<std::string>& options, const mind::TensorProgram& program) {
  Tensors inputs;
  for (const std::string& option : options) {
    for (const auto& [name, tensor] : load_option(option, program)) {
      if (!inputs.emplace(name, tensor).second) fail<Error>("the input '{}' is given twice", name);
    }
  }
  return inputs;
}

void require_writable_file(const fs::path& path) { const mind::support::AtomicFile never_committed(path); }

void require_writable_folder(const fs::path& path) {
  fs::path nearest = fs::absolute(path);
  while (!exists(status_of(nearest))) nearest = nearest.parent_path();
  if (eaccess((nearest / ".").c_str(), W_OK) == 0) return;
  fail<Error>("cannot write {}: {}", path.native(), std::strerror(errno));
}

void require_format_for_outputs(const fs::path& path, const mind::TensorProgram& program) {
  if (has_extension(path, ".npy") && program.outputs().size() != 1) {
    fail<Error>("{} can hold one tensor, and the model has {} outputs; name a .safetensors or .npz file", path.native(),
                program.outputs().size());
  }
}

void save_outputs(const fs::path& path, const Tensors& outputs) {
  if (has_extension(path, ".npy")) return mind::save_npy(path, outputs.begin()->second);
  if (has_extension(path, ".npz")) return mind::save_npz(path, outputs);
  mind::save_safetensors(path, outputs);
}

}  // namespace mindc
