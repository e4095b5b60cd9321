// What a build does to the disk, and what it refuses.
#include <sys/resource.h>

#include <csignal>

#include "aot/build.h"
#include "tensor/checks.h"

namespace checks {
namespace {

using namespace mind;
namespace fs = std::filesystem;

TensorProgram adder(int64_t width = 4) {
  return {[bias = sample_f32({width}, 1)](const Tensor& x) { return x + bias; }, {{"x", f32, {width}}}};
}

std::map<std::string, std::string> contents_of(const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
    files[path.lexically_relative(folder)] = support::read_file(path).value_or("a folder");
  }
  return files;
}

TEST_CASE("a build replaces an earlier one of its name, and no other file") {
  const support::TemporaryDirectory work;
  const fs::path folder = work.path() / "new" / "folder", fresh = work.path() / "fresh";
  build_ahead_of_time(folder, adder(), {.target = "hip", .embed_weights = true});
  build_ahead_of_time(fresh, adder(5));
  for (const fs::path& each : {folder, fresh}) support::write_file(each / "model_kernel7.c", "the user's");
  fs::copy_file(folder / "model_example.c", folder / "main.c");
  fs::copy_file(folder / "model_example.c", fresh / "main.c");
  build_ahead_of_time(folder, adder(5));
  CHECK(contents_of(folder) == contents_of(fresh));

  CHECK_FAILS(build_ahead_of_time(folder, adder(), {.name = "other"}), Error, "CMakeLists.txt: no build named 'other'");
  for (const char* name : {"CMakeLists.txt", "model.h", "model.weights"}) {
    support::write_file(folder / name, "the user's");
    const auto before = contents_of(folder);
    CHECK_FAILS(build_ahead_of_time(folder, adder()), Error, name);
    CHECK(contents_of(folder) == before);
    fs::remove(folder / name);
  }
  fs::create_symlink(fresh / "model.h", folder / "model.h");
  CHECK_FAILS(build_ahead_of_time(folder, adder()), Error, "model.h");
}

TEST_CASE("a build that cannot be written leaves everything as it was") {
  const support::TemporaryDirectory work;
  const Runtime runtime(interpreter());
  const TensorProgram large = adder(100'000);
  build_ahead_of_time(work.path() / "old", adder());
  const auto before = contents_of(work.path());
  CHECK_FAILS(build_ahead_of_time(work.path() / "old" / "model.h", adder()), Error, "cannot write");
  CHECK_FAILS(build_ahead_of_time("", adder()), Error, "has no name");

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{200'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  for (const char* folder : {"old", "new/folder"})
    CHECK_FAILS(build_ahead_of_time(work.path() / folder, large), Error, "too large");
  setrlimit(RLIMIT_FSIZE, &usual);
  (void)std::signal(SIGXFSZ, handler);
  CHECK(contents_of(work.path()) == before);
}

TEST_CASE("a build names what is wrong with its options or its program") {
  const support::TemporaryDirectory work;
  const auto build = [&](const TensorProgram& program, const AheadOfTimeOptions& options) {
    build_ahead_of_time(work.path() / "folder", program, options);
  };
  CHECK_FAILS(build(adder(), {.target = "tpu"}), DeviceError, "the choices are cpu, cuda, hip, webgpu and metal");
  for (const char* target : {"cpu", "cuda", "hip", "webgpu", "metal"}) {
    CHECK_FAILS(build(adder(), {.target = target, .architecture = "gfx900 $(x)"}), DeviceError, "has no architecture");
  }
  for (const char* name : {"", "../up", "1st", "a b", "a\nb"})
    CHECK_FAILS(build(adder(), {.name = name}), Error, "a letter");
  CHECK_FAILS(build(adder(), {.name = "time"}), Error, "system header");
  CHECK_FAILS(build(adder(), {.bounds = {{"n", 2}}}), Error, "no dynamic axis 'n'");
  CHECK_FAILS(build(adder(), {.processors = -1}), Error, "processors");

  const TensorProgram dynamic([](const Tensor& x) { return x.cast(f64) * 2; }, {{"x", f32, {"n"}}});
  CHECK_FAILS(build(dynamic, {}), TraceError, "'n' of input 'x' needs a bound");
  CHECK_FAILS(build(dynamic, {.bounds = {{"n", 0}}}), Error, "at least 1");
  CHECK_FAILS(build(dynamic, {.target = "webgpu", .bounds = {{"n", 2}}}), DTypeError, "cannot compute with f64");
  const auto assign = [](const Tensor& x) {
    x.assign(x + 1);
    return x;
  };
  CHECK_FAILS(build({assign, {{"x", f32, {2}}}}, {}), TraceError, "cannot assign its inputs");
  CHECK(fs::is_empty(work.path()));
}

TEST_CASE("building needs no compiler, and gives the same files without one") {
  const auto files = [](const RuntimeConfig& config, const char* target) {
    const Runtime runtime(config);
    const auto attend = [keys = exp(sample_f32({1, 2, 5, 8}, 1))](const Tensor& x) { return attention(x, keys, keys); };
    return contents_of(Build({attend, {{"x", f32, {1, 2, 3, 8}}}}, {.target = target}).folder());
  };
  for (const char* target : {"cpu", "cuda", "hip", "metal"}) {
    CHECK(files({.cpu_backend = "clang", .c_compiler = "/no/such/cc"}, target) == files({}, target));
  }
}

}  // namespace
}  // namespace checks
