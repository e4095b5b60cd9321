#include "target.h"

#include <cstdlib>
#include <iostream>
#include <iterator>
#include <map>
#include <sstream>

#include "mind/error.h"
#include "mind/memory.h"
#include "mind/runtime.h"
#include "support/file.h"

namespace fuzz {
namespace {

constexpr std::string_view separator = "\n~~\n";

std::map<std::string_view, Target>& targets() {
  static std::map<std::string_view, Target> all;
  return all;
}

}  // namespace

Registration::Registration(std::string_view name, const Target& target) { targets().emplace(name, target); }

Target open_target(std::string_view name) {
  if (!targets().contains(name)) {
    std::cerr << "error: there is no target '" << name << "'\n";
    std::exit(2);
  }
  // Never destroyed, as libFuzzer may exit from any depth.
  [[maybe_unused]] static const auto* runtime =
      new mind::Runtime({.max_memory_mb = 16, .max_threads = 1, .device = "cpu", .cpu_backend = "interp"});
  return targets().at(name);
}

std::string refusal(const Target& target, std::string_view input) {
  try {
    target.parse(input);
    return "";
  } catch (const mind::Error& error) {
    const std::string message = error.what();
    // A message may quote the input, into which a fuzzer copies whatever is compared.
    constexpr std::string_view internal = "internal error";
    require(message.find(internal) == message.npos || input.find(internal) != input.npos, message);
    return "refused: " + message;
  }
}

void require(bool holds, std::string_view claim) {
  if (holds) return;
  std::cerr << "finding: " << claim << '\n';
  std::abort();
}

std::string joined(std::initializer_list<std::string_view> parts) {
  std::string input;
  for (const std::string_view part : parts) input.append(separator).append(part);
  return input.substr(separator.size());
}

std::vector<std::string_view> parts_of(std::string_view input, size_t count) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; parts.size() + 1 < count && (end = input.find(separator)) != input.npos;) {
    parts.push_back(input.substr(0, end));
    input.remove_prefix(end + separator.size());
  }
  parts.push_back(input);
  parts.resize(count);
  return parts;
}

Strings words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

std::filesystem::path scratch(const std::string& name) {
  static const mind::support::TemporaryDirectory folder;
  return folder.path() / name;
}

std::filesystem::path as_file(const std::string& name, std::string_view bytes) {
  std::filesystem::remove(scratch(name));  // A tensor may still map the old one.
  mind::support::write_file(scratch(name), bytes);
  return scratch(name);
}

std::string contents(const std::filesystem::path& path) { return mind::support::read_file(path).value(); }

void read_all(const mind::Tensor& tensor) {
  require(to_bytes(tensor).size() == tensor.numel() * element_size(tensor.dtype()), "a tensor has all its bytes");
}

mind::Tensor sample(mind::DType dtype) { return mind::tensor({{0, 1, 2}, {3, 4, 5}}).cast(dtype); }

}  // namespace fuzz
