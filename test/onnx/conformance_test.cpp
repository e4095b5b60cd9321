// ONNX's node cases, from the folder MIND_TEST_ONNX_CASES. Each must pass, be refused for what MIND lacks, or be among
// those in doubt. MIND_TEST_ONNX_FILTER is a regular expression that picks some.
#include <filesystem>
#include <iostream>
#include <regex>
#include <set>

#include "onnx/doubtful_cases.h"
#include "tensor/checks.h"

namespace {

namespace fs = std::filesystem;
using namespace mind;

std::string setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

/// Older archives store bf16 as u16.
std::vector<Tensor> numbered_tensors(const fs::path& folder, const std::string& stem,
                                     const std::vector<TensorSpec>& specs) {
  std::vector<Tensor> tensors;
  for (fs::path path; fs::exists(path = folder / (stem + std::to_string(tensors.size()) + ".pb"));) {
    const Tensor stored = load_onnx_tensor(path);
    tensors.push_back(stored.dtype() == u16 && specs.at(tensors.size()).dtype == bf16 ? stored.bitcast(bf16) : stored);
  }
  return tensors;
}

/// Empty if they agree as the suite asks: within 1e-7 and 1e-3 of the value, or for bf16 two units in the last place.
std::string difference_of(const Tensor& got, const Tensor& expected) {
  if (got.dtype() != expected.dtype()) return "a " + checks::printed(got.dtype()) + " result";
  if (got.shape() != expected.shape()) return "the shape " + checks::printed(got.shape());
  if (got.dtype() < f8e4m3 && to_bytes(got) != to_bytes(expected)) return "other integers: " + checks::printed(got);
  const std::vector<double> ours = got.to_vector<double>(), theirs = expected.to_vector<double>();
  const double relative = got.dtype() == bf16 ? 0x1p-6 : 1e-3;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    if (std::isfinite(theirs[i]) && std::abs(ours[i] - theirs[i]) <= 1e-7 + relative * std::abs(theirs[i])) continue;
    return checks::printed(ours[i]) + " for " + checks::printed(theirs[i]) + " at " + std::to_string(i);
  }
  return "";
}

std::string first_difference(const TensorProgram& program, const fs::path& folder) {
  REQUIRE(fs::exists(folder / "test_data_set_0/output_0.pb"));
  for (const auto& data : fs::directory_iterator(folder)) {
    if (!data.is_directory()) continue;
    const std::vector<Tensor> expected = numbered_tensors(data, "output_", program.outputs());
    const std::vector<Tensor> got = program(numbered_tensors(data, "input_", program.inputs()));
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::string difference = difference_of(got.at(i), expected[i]);
      if (!difference.empty()) return "output " + std::to_string(i) + " has " + difference;
    }
  }
  return "";
}

struct Tally {
  int passed = 0, refused = 0, doubtful = 0;

  void run(const fs::path& folder) {
    const std::string name = folder.filename();
    std::string fault;
    try {
      fault = first_difference(load_onnx(folder / "model.onnx"), folder);
    } catch (const Error& error) {
      fault = error.what();
    }
    if (fault.empty()) {
      ++passed;
    } else if (fault.find("it uses what MIND doesn't support") != std::string::npos) {
      ++refused;
      if (!setting("MIND_TEST_ONNX_FILTER").empty()) std::cout << fault << '\n';
    } else if (is_doubtful(name, fault)) {
      ++doubtful;
    } else {
      FAIL_CHECK(name, ": ", fault);
    }
  }
};

TEST_CASE("onnx: the node cases" * doctest::skip(setting("MIND_TEST_ONNX_CASES").empty())) {
  const std::regex filter(setting("MIND_TEST_ONNX_FILTER"));
  std::set<fs::path> folders;
  for (const auto& entry : fs::directory_iterator(setting("MIND_TEST_ONNX_CASES"))) {
    if (entry.is_directory() && std::regex_search(entry.path().filename().string(), filter)) folders.insert(entry);
  }
  Tally tally;
  for (const fs::path& folder : folders) tally.run(folder);
  std::cout << "of " << folders.size() << " cases " << tally.passed << " pass, " << tally.refused << " are refused and "
            << tally.doubtful << " are in doubt\n";
  // 1,400 of the 1,678 cases of ONNX 1.21. An operator that went missing would only be refused.
  if (setting("MIND_TEST_ONNX_FILTER").empty()) CHECK(tally.passed * 1678 >= std::ssize(folders) * 1400);
  CHECK(!folders.empty());
}

}  // namespace
