#include "jit/kernel_cache.h"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>

#include "device/registry.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/file.h"

namespace mind::exec {
namespace {

namespace fs = std::filesystem;
using device::Source;

struct FakeKernel : device::Kernel {
  void launch(const device::Launch&) const override {}
  std::string binary;
};

struct FakeBackend : device::Backend {
  const uop::Target& target() const override { return hardware; }
  std::string extension() const override { return "fake"; }
  std::string identity() const override { return version; }
  std::string compile(const Source& source) const override {
    ++compiles;
    if (source.text == "bad") throw CompileError("the compiler's log");
    return "built " + source.text;
  }
  std::shared_ptr<const device::Kernel> load(const Source&, const std::string& binary) const override {
    auto kernel = std::make_shared<FakeKernel>();
    kernel->binary = binary;
    return kernel;
  }

  uop::Target hardware;
  std::string version = "1";
  mutable std::atomic<int> compiles = 0;
};

/// A new backend has nothing in memory, as in a new process. Like real ones, it lives to the end.
FakeBackend& new_backend() {
  static std::deque<FakeBackend> backends;
  return backends.emplace_back();
}

std::string binaries(const Built& built) {
  std::string all;
  for (const auto& kernel : built.kernels) all += dynamic_cast<const FakeKernel&>(*kernel).binary + ";";
  return all;
}

const std::vector<Source> batch = {{"a", "A"}, {"b", "B"}, {"a", "A"}};
const std::string batch_binaries = "built A;built B;built A;";

TEST_CASE("kernel cache: memory, then disk, then the compiler") {
  const support::TemporaryDirectory root;
  const BuildOptions options{{root.path() / "cache"}};
  FakeBackend& backend = new_backend();
  const Built first = build_kernels(backend, batch, options);
  CHECK(binaries(first) == batch_binaries);
  CHECK(first.compiled == 2);
  CHECK(build_kernels(backend, batch, {}).kernels == first.kernels);
  CHECK(backend.compiles == 2);

  const Built from_disk = build_kernels(new_backend(), batch, options);
  CHECK(binaries(from_disk) == batch_binaries);
  CHECK(from_disk.compiled == 0);

  FakeBackend& upgraded = new_backend();
  upgraded.version = "2";
  CHECK(build_kernels(upgraded, batch, options).compiled == 2);
  CHECK(build_kernels(backend, std::vector<Source>{{"a", "A", 64}}, options).compiled == 1);
  CHECK(build_kernels(backend, {}, options).kernels.empty());
}

TEST_CASE("kernel cache: an unusable cache folder is harmless, and an unusable dump folder an error") {
  const support::TemporaryDirectory root;
  support::write_file(root.path() / "file", "");
  const fs::path unusable = root.path() / "file" / "folder";
  CHECK(binaries(build_kernels(new_backend(), batch, {.cache = {unusable}})) == batch_binaries);
  CHECK_THROWS_AS(build_kernels(new_backend(), batch, {{}, unusable}), Error);
}

TEST_CASE("kernel cache: cached kernels are dumped too") {
  const support::TemporaryDirectory root;
  FakeBackend& backend = new_backend();
  build_kernels(backend, batch, {});
  CHECK(build_kernels(backend, batch, {{}, root.path() / "dump"}).compiled == 0);
  CHECK(support::read_file(root.path() / "dump" / "a.fake") == "A");
  CHECK(support::read_file(root.path() / "dump" / "b.fake") == "B");
}

TEST_CASE("kernel cache: a failure gives the log and the source, and spoils nothing") {
  FakeBackend& backend = new_backend();
  std::string message;
  try {
    build_kernels(backend, std::vector<Source>{batch[0], {"broken", "bad"}, batch[1]}, {});
  } catch (const CompileError& error) {
    message = error.what();
  }
  REQUIRE(message.ends_with("/broken.fake\nthe compiler's log"));
  const fs::path kept = message.substr(message.find('/'), message.find('\n') - message.find('/'));
  CHECK(support::read_file(kept) == "bad");
  fs::remove(kept);
  fs::remove(kept.parent_path());
  CHECK(binaries(build_kernels(backend, batch, {})) == batch_binaries);
}

/// Its binary for a batch is the same for each of the kernels.
struct BatchingBackend : FakeBackend {
  size_t batch_bytes() const override { return 800; }
  std::string compile_batch(std::span<const Source> sources, const support::Stop&) const override {
    ++batches;
    if (std::ranges::count(sources, "bad", &Source::text) > 0) throw CompileError("a log of them all");
    return "a batch from " + sources[0].name;
  }
  mutable std::atomic<int> batches = 0;
};

TEST_CASE("kernel cache: small kernels share a run of the compiler, but not their entries or their errors") {
  static std::deque<BatchingBackend> backends(3);
  const support::TemporaryDirectory cache;
  const std::vector<Source> pair = {{"a", "A"}, {"b", "B"}};
  CHECK(build_kernels(backends[0], pair, {{cache.path()}}).compiled == 2);
  CHECK(backends[0].batches == 1);
  CHECK(backends[0].compiles == 0);

  const Built one = build_kernels(backends[1], std::span(pair).last(1), {{cache.path()}});
  CHECK(one.compiled == 0);
  CHECK(binaries(one) == "a batch from a;");

  try {
    build_kernels(backends[2], std::vector<Source>{pair[0], {"broken", "bad"}}, {});
    FAIL("it compiled");
  } catch (const CompileError& error) {
    const std::string message = error.what();
    REQUIRE(message.ends_with("/broken.fake\nthe compiler's log"));
    const fs::path kept = message.substr(message.find('/'), message.find('\n') - message.find('/'));
    fs::remove(kept);
    fs::remove(kept.parent_path());
  }
}

TEST_CASE("kernel cache: C kernels in one batch keep their own functions and structs") {
  const auto source = [](const std::string& name, const std::string& type) {
    return Source{name, "static inline int size(void) {\n  return sizeof(" + type + ");\n}\nstruct arguments {\n" +
                            "  int* out;\n};\nvoid " + name + "(const struct arguments* arguments) {\n" +
                            "  *arguments->out = size();\n}\n"};
  };
  const std::vector<Source> sources = {source("first", "char"), source("second", "double")};
  const device::Backend& backend = device::find("cpu").backend("clang", "");
  const std::string binary = backend.compile_batch(sources, {});
  std::vector<int> sizes;
  for (const Source& each : sources) {
    const uint64_t slots[] = {reinterpret_cast<uint64_t>(&sizes.emplace_back())};
    backend.load(each, binary)->launch({slots});
  }
  CHECK(sizes == std::vector{1, 8});
}

/// A child that builds and runs a real kernel. It exits with the number that it compiled, or 9 on a wrong result.
pid_t start_builder(const fs::path& cache_dir) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(60);
  const Source source = {"answer", "void answer(const void* slots, int i, int n, void* s) { **(int**)slots = 42; }"};
  const Built built = build_kernels(device::find("cpu").backend("clang", ""), {&source, 1}, {.cache = {cache_dir}});
  int result = 0;
  const uint64_t slots[] = {reinterpret_cast<uint64_t>(&result)};
  built.kernels[0]->launch({slots});
  _exit(result == 42 ? static_cast<int>(built.compiled) : 9);
}

int exit_status(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 255;
}

TEST_CASE("kernel cache: eight processes share an empty cache, and truncated entries are rebuilt") {
  const support::TemporaryDirectory root;
  const fs::path cache_dir = root.path() / "cache";
  std::vector<pid_t> children(8);
  for (pid_t& child : children) child = start_builder(cache_dir);
  for (const pid_t child : children) CHECK(exit_status(child) <= 1);
  CHECK(std::distance(fs::directory_iterator(cache_dir), {}) == 1);
  CHECK(exit_status(start_builder(cache_dir)) == 0);

  for (const auto& entry : fs::directory_iterator(cache_dir)) fs::resize_file(entry, entry.file_size() / 2);
  CHECK(exit_status(start_builder(cache_dir)) == 1);
  CHECK(exit_status(start_builder(cache_dir)) == 0);
}

TEST_CASE("kernel cache: the default folder follows XDG") {
  const std::string saved = support::environment("XDG_CACHE_HOME").value_or("");
  setenv("XDG_CACHE_HOME", "/somewhere", 1);
  CHECK(default_cache_dir() == "/somewhere/mind");
  setenv("XDG_CACHE_HOME", "relative", 1);
  const auto home = support::environment("HOME");
  CHECK(default_cache_dir() == (home ? fs::path(*home) / ".cache/mind" : fs::path()));
  setenv("XDG_CACHE_HOME", saved.c_str(), 1);
}

}  // namespace
}  // namespace mind::exec
