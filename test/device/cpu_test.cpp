#include <doctest/doctest.h>

#include <csignal>
#include <cstdlib>
#include <vector>

#include "device/cpu/c_backend.h"
#include "device/registry.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/format.h"

namespace mind::device {
namespace {

namespace fs = std::filesystem;
using doctest::Contains;

/// `body` sees the slots' first pointer as `float* data`.
Source source_of(std::string_view body) {
  return {"kernel", support::text("void kernel(const void* slots, int core_id, int core_count, void* scratch) {{\n"
                                  "  float* data = *(float* const*)slots;\n  {}\n}}\n",
                                  body)};
}

std::vector<float> run(const Kernel& kernel, std::vector<float> data, int64_t shards = 1) {
  const uint64_t slots[] = {reinterpret_cast<uint64_t>(data.data())};
  kernel.launch({slots, shards, 3});
  return data;
}

std::shared_ptr<const Kernel> build(const Backend& backend, std::string_view body) {
  return backend.load(source_of(body), backend.compile(source_of(body)));
}

const Backend& default_backend() { return find("cpu").backend("clang", ""); }

void write_script(const fs::path& path, const std::string& body) {
  support::write_file(path, "#!/bin/sh\n" + body + "\n");
  fs::permissions(path, fs::perms::owner_all);
}

class PathOverride {
 public:
  explicit PathOverride(const fs::path& folder) { setenv("PATH", folder.c_str(), 1); }
  ~PathOverride() { setenv("PATH", saved_.c_str(), 1); }

 private:
  std::string saved_ = support::environment("PATH").value_or("");
};

TEST_CASE("registry: names") {
  CHECK(&find("CPU") == &find("cpu"));
  CHECK(find("cpu").name() == "cpu");
  CHECK(available_cores() >= 1);
  for (const char* name : {"", "tpu", "cpu:1", "cuda:", "cuda:-1", "cuda:0x", "cuda:99999999999", "cuda:9999"}) {
    CHECK_THROWS_WITH_AS(find(name), Contains("the choices are cpu, cuda, hip, webgpu"), DeviceError);
  }
}

TEST_CASE("cpu: memory") {
  Device& cpu = find("cpu");
  for (const size_t bytes : {0, 1, 1000, 5 << 20}) {
    const Address address = cpu.allocate(bytes);
    CHECK((address != 0 && address % 64 == 0));
    const std::string sent(bytes, 'x');
    std::string received(bytes, ' ');
    cpu.upload(address, sent.data(), bytes);
    cpu.download(received.data(), address, bytes);
    CHECK(received == sent);
    cpu.release(address, bytes);
  }
  CHECK_THROWS_AS(cpu.allocate(size_t{1} << 50), LimitError);
  CHECK_THROWS_AS(cpu.allocate(SIZE_MAX), LimitError);
}

TEST_CASE("cpu: backends") {
  Device& cpu = find("cpu");
  CHECK(&cpu.backend("Clang", "") == &default_backend());
  CHECK(default_backend().target().processors == available_cores());
  CHECK_THROWS_WITH_AS(cpu.backend("fortran", ""), Contains("clang, llvm, mlir and interp"), DeviceError);
  CHECK_THROWS_WITH_AS(cpu.backend("clang", "mind-no-such-compiler"), Contains("install"), DeviceError);
}

TEST_CASE("cpu: each compiler shards a kernel, calls the C library, and fuses only where told") {
  for (const char* compiler : {"", "cc"}) {
    const Backend& backend = find("cpu").backend("clang", compiler);
    const auto doubling = build(backend, "for (int i = core_id; i < 5; i += core_count) data[i] *= 2;");
    CHECK(run(*doubling, {1, 2, 3, 4, 5}, 5) == std::vector<float>{2, 4, 6, 8, 10});

    const auto products = build(backend,
                                "float fmaf(float, float, float); float (*volatile fused)(float, float, float) = fmaf;"
                                "data[2] = data[0] * data[0] + data[1]; data[3] = fused(data[0], data[0], data[1]);");
    const std::vector<float> results = run(*products, {1 + 0x1p-13f, -1 - 0x1p-12f, 9, 9});
    CHECK(results[2] == 0);
    CHECK(results[3] == 0x1p-26f);
  }
}

TEST_CASE("cpu: kernels of one name stay distinct, and hold no descriptors") {
  const auto descriptors = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = descriptors();
  const auto one = build(default_backend(), "data[0] = 1;"), two = build(default_backend(), "data[0] = 2;");
  CHECK(run(*one, {0})[0] == 1);
  CHECK(run(*two, {0})[0] == 2);
  CHECK(descriptors() == before);
}

TEST_CASE("cpu: success and failure are told apart, even with SIGCHLD ignored") {
  for (const auto disposition : {SIG_DFL, SIG_IGN}) {
    const auto previous = std::signal(SIGCHLD, disposition);
    CHECK_THROWS_WITH_AS(build(default_backend(), "no_such_name;"), Contains("no_such_name"), CompileError);
    CHECK(run(*build(find("cpu").backend("clang", "cc"), "data[0] = 3;"), {0})[0] == 3);
    std::signal(SIGCHLD, previous);
  }
}

TEST_CASE("cpu: finding a compiler runs nothing, and a new compiler is a new identity") {
  const support::TemporaryDirectory root;
  const fs::path folder = root.path() / "my tools";
  fs::create_directory(folder);
  const PathOverride path(folder);
  CHECK_THROWS_WITH_AS(cpu::make_c_backend(""), Contains("install"), DeviceError);

  for (const char* preferred : {"cc", "clang-14", "clang-19", "clang"}) {
    write_script(folder / preferred, "echo > \"$0.ran\"");
    CHECK(cpu::make_c_backend("")->identity().starts_with(fs::canonical(folder / preferred).native() + " "));
  }
  const std::string identity = cpu::make_c_backend("")->identity();
  CHECK(cpu::make_c_backend("")->identity() == identity);
  CHECK(!fs::exists(folder / "clang.ran"));
  write_script(folder / "clang", "echo a newer release");
  CHECK(cpu::make_c_backend("")->identity() != identity);
}

TEST_CASE("cpu: a compiler with spaces in its path, and no ld on PATH") {
  const support::TemporaryDirectory folder;
  write_script(folder.path() / "my compiler",
               support::text("PATH='{}' exec cc \"$@\"", support::environment("PATH").value()));
  const PathOverride path(folder.path());
  CHECK(run(*build(*cpu::make_c_backend(folder.path() / "my compiler"), "data[0] = 4;"), {0})[0] == 4);
}

}  // namespace
}  // namespace mind::device
