// Each folder includes only the layers below it.
#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace {

namespace fs = std::filesystem;

/// The prefixes of the headers that each folder may include, besides its own and the public ones.
const std::map<std::string, std::vector<std::string>> layers = {
    {"src/support", {}},
    {"src/uop", {"support/"}},
    {"src/schedule", {"support/", "uop/"}},
    {"src/codegen", {"support/", "uop/"}},
    {"src/device", {"support/", "uop/target.h", "modules/interface.h"}},
    {"src/jit", {"support/", "uop/", "schedule/", "codegen/", "device/"}},
    {"src/tensor", {"support/", "uop/", "jit/"}},
    {"src/aot", {"support/", "uop/", "schedule/", "codegen/", "device/", "jit/", "tensor/"}},
    {"src/inspect", {"support/", "tensor/explanations.h"}},
    {"src/dist", {"support/", "tensor/effect.h"}},
    {"src/onnx/export", {"support/", "uop/", "onnx/", "tensor/traced_program.h"}},
    {"src/serve/graph", {"support/", "uop/", "tensor/traced_program.h"}},
    {"bench/allocation", {"device/"}},  // no public call allocates without making a tensor
};
/// Every other folder is a client of the public interface.
const std::vector<std::string> client_prefixes = {"support/"};

fs::path root() { return MIND_SOURCE_DIR; }

std::optional<std::string> included_by(const std::string& line) {
  if (!line.starts_with("#include")) return std::nullopt;
  const size_t start = line.find_first_of("\"<") + 1;
  return line.substr(start, line.find_first_of("\">", start) - start);
}

bool is_internal(const fs::path& header) { return fs::is_directory(root() / "src" / *header.begin()); }

bool is_standard(std::string_view header) {
  return header.find_first_of("./") == std::string_view::npos || header == "stddef.h" || header == "stdint.h";
}

bool may_include(const std::string& folder, const std::string& header) {
  if (header.find("..") != std::string::npos) return false;
  if (header.starts_with("mind/")) return true;
  if (folder == "include/mind") return is_standard(header);
  if (!is_internal(header) || ("src/" + header).starts_with(folder + "/")) return true;
  const auto& prefixes = layers.contains(folder) ? layers.at(folder) : client_prefixes;
  return std::ranges::any_of(prefixes, [&](const std::string& prefix) { return header.starts_with(prefix); });
}

void check_folder(const std::string& folder) {
  for (const auto& entry : fs::recursive_directory_iterator(root() / folder)) {
    if (entry.path().extension() != ".h" && entry.path().extension() != ".cpp") continue;
    const std::string own = entry.path().parent_path().lexically_relative(root());
    const std::string& layer = layers.contains(own) ? own : folder;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      const auto header = included_by(line);
      if (header) CHECK_MESSAGE(may_include(layer, *header), entry.path().string(), " includes ", *header);
    }
  }
}

TEST_CASE("the rules refuse an include that reaches up or across") {
  CHECK(may_include("src/device", "uop/target.h"));
  CHECK(!may_include("src/device", "uop/uop.h"));
  CHECK(!may_include("src/codegen", "schedule/schedule.h"));
  CHECK(!may_include("src/support", "../uop/uop.h"));
  CHECK(!may_include("examples", "uop/uop.h"));
  CHECK(!may_include("include/mind", "support/hash.h"));
  CHECK(!may_include("include/mind", "fmt/core.h"));
}

TEST_CASE("each folder of src includes only the layers below it") {
  for (const auto& entry : fs::directory_iterator(root() / "src")) {
    check_folder("src/" + entry.path().filename().string());
  }
}

TEST_CASE("public headers include only each other and the standard library") { check_folder("include/mind"); }

TEST_CASE("tools, examples and benchmarks use the public interface") {
  check_folder("tools");
  check_folder("examples");
  check_folder("bench");
}

}  // namespace
