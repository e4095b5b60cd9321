// What a fuzz target is, and what all of them share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "mind/tensor.h"

namespace fuzz {

using Strings = std::vector<std::string>;

struct Target {
  /// Returns if the input is taken, and throws mind::Error if it is refused. All else is a finding.
  void (*parse)(std::string_view input);
  /// Inputs that are taken.
  Strings (*seeds)();
  /// For libFuzzer's dictionary.
  Strings (*words)();
  /// Of the inputs that libFuzzer makes, in bytes.
  size_t longest;
  /// Changes an input as its format suggests. False leaves it to libFuzzer, as having none does.
  bool (*mutate)(std::string& input, uint32_t seed) = nullptr;
};

/// Each NAME_fuzzer.cpp has one, for NAME.
struct Registration {
  Registration(std::string_view name, const Target& target);
};

/// Ends the program if there is none. From then on the runtime has little memory, and compiles nothing.
Target open_target(std::string_view name);

/// Why the input is refused; empty if it is taken.
std::string refusal(const Target& target, std::string_view input);
/// A finding, unless it holds.
void require(bool holds, std::string_view claim);

/// An input of several texts or files. Parts that it lacks are empty, and the last has the rest.
std::string joined(std::initializer_list<std::string_view> parts);
std::vector<std::string_view> parts_of(std::string_view input, size_t count);
Strings words_of(std::string_view text);

/// In a folder that lasts as long as the program.
std::filesystem::path scratch(const std::string& name);
std::filesystem::path as_file(const std::string& name, std::string_view bytes);
std::string contents(const std::filesystem::path& path);

/// Reads each element, so that a sanitizer sees a tensor that reaches beyond its file.
void read_all(const mind::Tensor& tensor);
/// [2, 3]
mind::Tensor sample(mind::DType dtype);

}  // namespace fuzz
