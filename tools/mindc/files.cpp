#include "files.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>

#include "mind/io.h"
#include "mind/onnx.h"
#include "support/atomic_file.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/public_types.h"

namespace mindc {
namespace {

namespace fs = std::filesystem;
using mind::Error;
using mind::support::fail;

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

template <class Number>
std::optional<mind::Scalar> number_in(const std::string& text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional<mind::Scalar>(value) : std::nullopt;
}

mind::Tensor one_element(const mind::TensorSpec& input, const std::string& text) {
  if (std::ranges::count(input.shape, mind::AxisSpec(1)) != std::ssize(input.shape)) {
    fail<Error>("--set {}: that input has more than one element; give it a file", input.name);
  }
  const bool is_bool = input.dtype == mind::bool_, is_real = mind::support::is_floating(input.dtype);
  std::optional<mind::Scalar> value;
  if (is_bool && (text == "true" || text == "false")) value = text == "true";
  if (!is_bool) value = is_real ? number_in<double>(text) : number_in<int64_t>(text);
  const char* wanted = is_bool ? "true or false" : is_real ? "a number" : "a whole number";
  if (!value) fail<Error>("--set {} takes {}, not '{}'", input.name, wanted, text);
  return mind::full(std::vector<int64_t>(input.shape.size(), 1), *value, input.dtype).realize();
}

}  // namespace

bool has_extension(const fs::path& path, const char* extension) {
  return mind::support::lowercase(path.extension().native()) == extension;
}

bool holds_named_tensors(const fs::path& path) {
  return has_extension(path, ".safetensors") || has_extension(path, ".npz");
}

Tensors load_named_tensors(const fs::path& path) {
  return has_extension(path, ".npz") ? mind::load_npz(path) : mind::load_safetensors(path);
}

Tensors load_weights(const Arguments& arguments) {
  return arguments.weights.empty() ? Tensors() : load_named_tensors(arguments.weights);
}

Tensors with_settings(Tensors inputs, const Arguments& arguments, const mind::TensorProgram& program) {
  for (const auto& [name, text] : arguments.settings) {
    const auto input = std::ranges::find(program.inputs(), name, &mind::TensorSpec::name);
    if (input == program.inputs().end()) fail<Error>("--set {}: the model has no such input", name);
    if (!inputs.emplace(name, one_element(*input, text)).second) fail<Error>("the input '{}' is given twice", name);
  }
  return inputs;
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

/// Compares files and not names, as there may be links.
void require_new_file(const fs::path& path, const std::vector<std::string>& sources) {
  if (path.empty()) return;
  std::error_code absent;
  for (const std::string& source : sources) {
    if (fs::equivalent(path, source, absent))
      fail<Error>("cannot write {}: that would replace the model, its weights or its data", path.native());
  }
  const mind::support::AtomicFile never_committed(path);
}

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
