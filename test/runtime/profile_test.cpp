#include <nlohmann/json.hpp>
#include <set>

#include "runtime/children.h"
#include "runtime/workloads.h"

using namespace mind;
using namespace checks;

namespace {

using Names = std::vector<std::string>;

/// Of the kernels that hold the operation.
std::set<std::string> modules_with(const ProfileReport& report, const std::string& operation) {
  std::set<std::string> modules;
  for (const ProfileReport::Kernel& kernel : report.kernels) {
    if (std::ranges::count(kernel.operations, operation) > 0)
      modules.insert(kernel.modules.begin(), kernel.modules.end());
  }
  return modules;
}

}  // namespace

TEST_CASE("profile: a kernel has its time, its work, its share of the peak and its origin") {
  const Tensor a = sample_f32({256, 128}, 1), b = sample_f32({128, 64}, 2);
  Runtime runtime({.profile = true});
  for (int i = 0; i < 3; ++i) {
    const NameScope outer("encoder"), inner("first");
    relu(matmul(a, b)).realize();
  }
  const ProfileReport report = runtime.profile_report();
  REQUIRE(report.kernels.size() == 1);
  const ProfileReport::Kernel& kernel = report.kernels[0];
  CHECK((kernel.launches == 3 && kernel.seconds > 0 && kernel.device == a.device().name()));
  CHECK(kernel.modules == Names{"encoder/first"});
  CHECK(kernel.operations == Names{"matmul", "relu"});
  CHECK(kernel.flops / 3 == doctest::Approx(2 * 256 * 128 * 64).epsilon(0.02));
  CHECK(kernel.bytes / 3 == 4 * (256 * 128 + 128 * 64 + 256 * 64));
  CHECK((kernel.share_of_peak > 0 && kernel.share_of_bandwidth > 0));
  CHECK((report.plans == 1 && report.compile_seconds > 0 && report.peak_bytes == 4 * 256 * 64 &&
         report.bytes_in_use == 0));
  REQUIRE(report.events.size() == 4);
  CHECK((report.events[0].kernel == -1 && report.events[1].kernel == 0 &&
         report.events[2].start > report.events[1].start));

  const std::string table = printed(report);
  for (const char* part : {"GFLOP/s", "encoder/first: matmul, relu", "compiling: ", "memory: "})
    CHECK(contains(table, part));
  runtime.clear_records();
  CHECK(runtime.profile_report().kernels.empty());
}

TEST_CASE("profile: kernels are named after the members whose weights they use, forward and backward") {
  const SmallNetwork network;
  optim::SGD optimizer(nn::parameters(network));
  const Tensor x = sample_f32({64, 8}, 1).realize();
  for (const bool traced : {false, true}) {
    const Runtime runtime({.profile = true});
    const auto step = [&] { optimizer.step(sum(sqrt(exp(network(x)) + 1))); };
    traced ? jit(step)() : step();
    const ProfileReport report = runtime.profile_report();
    CHECK(modules_with(report, "relu").contains("hidden"));
    CHECK(modules_with(report, "exp") == std::set<std::string>{"output"});
    CHECK(modules_with(report, "gradient") == std::set<std::string>{"hidden", "output"});
    for (const ProfileReport::Kernel& kernel : report.kernels) CHECK(!kernel.operations.empty());
  }
}

TEST_CASE("profile: one kernel has a row for each module, and the work of a dynamic extent is the real one") {
  const Runtime runtime({.profile = true});
  const Tensor x = sample_f32({10}, 1);
  for (const char* name : {"left", "right"}) {
    const NameScope scope(name);
    jit([](const Tensor& input) { return input * input; }, {.dynamic = {{.max = 1000}}})(x);
  }
  const ProfileReport report = runtime.profile_report();
  REQUIRE((report.kernels.size() == 2 && runtime.profile().size() == 1));
  CHECK((report.kernels[0].flops == 10 && report.kernels[0].bytes == 80));
}

TEST_CASE("profile: a Chrome trace has an event for each launch, whatever the names hold") {
  const Runtime runtime({.profile = true});
  const std::string name = "a \"quote\"\n\\ é \xff";
  const NameScope scope(name);
  const Tensor kept = (tensor({1.0, 2.0}) * 2).realize();
  (kept * 2).realize();
  const support::TemporaryDirectory folder;
  save_chrome_trace(folder.path() / "trace.json", runtime.profile_report());
  const auto events = nlohmann::json::parse(support::read_file(folder.path() / "trace.json").value()).at("traceEvents");
  std::map<std::string, int> kinds;
  for (const auto& event : events) {
    ++kinds[event.at("ph").get<std::string>() + event.value("cat", "").substr(0, 2)];
    if (event["ph"] != "X") continue;
    CHECK((event.at("ts") >= 0 && event.at("dur") > 0 && event.at("tid").is_number() && event.at("pid").is_number()));
    if (event["cat"] != "compile") CHECK(event.at("args").at("modules")[0] == "a \"quote\"\n\\ é \uFFFD");
  }
  CHECK((kinds["Xco"] == 1 && kinds["X" + kept.device().name().substr(0, 2)] == 2 && kinds["C"] > 0));
  CHECK(std::ranges::count(printed(runtime.profile_report()), '\n') == 5);
}
