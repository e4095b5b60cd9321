// Text for generated C: templates, and names from a model, which stay text whatever they hold.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace mind::aot {

/// A string literal of printable ASCII, which is safe in a `//` comment too.
std::string c_literal(std::string_view text);

/// Parts of identifiers, in lower case, no two alike. Each needs a prefix.
std::vector<std::string> c_identifiers(const std::vector<std::string>& names);

std::string uppercase(std::string text);

/// What a build's files and symbols are called.
class Naming {
 public:
  /// Throws Error unless the name suits files, C and CMake.
  explicit Naming(std::string name);

  const std::string& name() const { return name_; }

  /// Puts the name for the `model` of each `model_`, `model.` and `MODEL_`, and a value for each `@KEY@`. What is put
  /// in is not searched.
  std::string fill(std::string_view pattern, const std::map<std::string, std::string>& values = {}) const;
  /// The same, of a file in the folder `templates`.
  std::string fill_template(std::string_view file, const std::map<std::string, std::string>& values = {}) const;

 private:
  std::string name_;
};

}  // namespace mind::aot
