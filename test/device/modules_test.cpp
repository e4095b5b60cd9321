// What is particular to the backends llvm and mlir. Their results are checked by running the other tests on them.
#include "device/modules.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <iostream>
#include <map>
#include <thread>

#include "device/cpu/module.h"
#include "device/registry.h"
#include "property/program.h"
#include "support/file.h"
#include "support/format.h"

namespace mind::device {
namespace {

using checks::has_programs;
using checks::present_backends;
using checks::run_tool;
using doctest::Contains;
using std::filesystem::path;

/// Stores a number through its first slot.
Source storing_kernel(const std::string& backend, int number) {
  if (backend == "llvm") {
    return {"kernel", support::text("define void @kernel(ptr %slots) {{\n  %to = load ptr, ptr %slots\n"
                                    "  store i32 {}, ptr %to\n  ret void\n}}\n",
                                    number)};
  }
  return {"kernel", support::text("func.func @kernel(%slots: !llvm.ptr) {{\n  %x = arith.constant {} : i32\n"
                                  "  %to = llvm.load %slots : !llvm.ptr -> !llvm.ptr\n"
                                  "  llvm.store %x, %to : i32, !llvm.ptr\n  return\n}}\n",
                                  number)};
}

int compile_and_run(const std::string& name, const Source& source) {
  const Backend& backend = find("cpu").backend(name, "");
  int stored = 0;
  const uint64_t slots[] = {reinterpret_cast<uint64_t>(&stored)};
  backend.load(source, backend.compile(source))->launch({slots});
  return stored;
}

bool stores(const std::string& backend, int number) {
  return compile_and_run(backend, storing_kernel(backend, number)) == number;
}

/// Runs a skipped case of this file in a process of its own, and returns all that it printed.
std::string output_of_program(const std::string& program, const std::string& backend, const path& cache,
                              const std::string& search_path) {
  const auto [status, output] = support::run_program(
      {"/usr/bin/env", "MIND_DEVICE=cpu", "MIND_DEBUG=", "MIND_CPU_BACKEND=" + backend,
       "MIND_CACHE_DIR=" + cache.native(), "PATH=" + search_path, std::filesystem::read_symlink("/proc/self/exe"),
       "--no-skip", "--test-case=program: " + program, "--out=/dev/null"});
  return status == 0 ? output : "failed: " + output;
}

TEST_CASE("program: modules in memory" * doctest::skip()) {
  for (const std::string& name : present_backends()) const Runtime unused({.cpu_backend = name});
  std::cout << sum(tensor({1., 2.}) * 2) << " compiled " << Runtime::current().stats().kernels_compiled;
  const std::string mappings = support::read_file("/proc/self/maps").value();
  for (const char* library : {"libmind_llvm", "libmind_mlir", "libLLVM", "libMLIR"}) {
    if (mappings.find(library) != std::string::npos) std::cout << ' ' << library;
  }
}

TEST_CASE("program: modules at exit" * doctest::skip()) {
  static std::atomic<int> compiled = 0;
  const std::string backend = std::getenv("MIND_CPU_BACKEND");
  // Registered before the modules are loaded, so it runs after any destructors of theirs.
  REQUIRE(std::atexit([] {
            for (const int goal = compiled + 3; compiled < goal;) std::this_thread::yield();
            std::cout << stores(std::getenv("MIND_CPU_BACKEND"), 7);
          }) == 0);
  REQUIRE(stores(backend, 1));
  std::thread([backend] {
    while (stores(backend, 2)) ++compiled;
    _exit(1);
  }).detach();
}

TEST_CASE("modules: each is loaded only by a program that computes with it, and needs nothing on PATH") {
  const support::TemporaryDirectory cache;
  const std::string program = "modules in memory";
  CHECK(output_of_program(program, "clang", cache.path(), std::getenv("PATH")) == "6.0 compiled 1");
  for (const std::string& backend : present_backends()) {
    const std::string loaded = backend == "llvm" ? " libmind_llvm" : " libmind_llvm libmind_mlir";
    CHECK(output_of_program(program, backend, cache.path(), "/nonexistent") == "6.0 compiled 1" + loaded);
    CHECK(output_of_program(program, backend, cache.path(), "/nonexistent") == "6.0 compiled 0" + loaded);
  }
}

TEST_CASE("modules: they compile while the process exits") {
  for (const std::string& backend : present_backends())
    CHECK(output_of_program("modules at exit", backend, "", "") == "1");
}

TEST_CASE("modules: one that is absent, damaged or from another release is a DeviceError") {
  const support::TemporaryDirectory folder;
  const path file = folder.path() / "libmind_other.so", before = std::filesystem::current_path();
  support::write_file(file, "not a library");
  CHECK_THROWS_WITH_AS(cpu::Module{file}, Contains("libmind_other.so"), DeviceError);

  std::filesystem::current_path(folder.path());
  CHECK_THROWS_WITH_AS(cpu::find_module("other"), Contains("apt install llvm-19-dev"), DeviceError);
  std::filesystem::current_path(before);

  support::write_file(folder.path() / "old.c", "const unsigned mind_module = 0;");
  run_tool({"cc", "-shared", folder.path() / "old.c", "-o", file});
  CHECK_THROWS_WITH_AS(cpu::Module{file}, Contains("another release"), DeviceError);
}

TEST_CASE("modules: a failure at any stage is a CompileError with the log") {
  const auto in_llvm = [](std::string_view body, std::string_view declaration = "") {
    return support::text("{}\ndefine void @kernel(ptr %slots) {{\n  {}\n  ret void\n}}\n", declaration, body);
  };
  const auto in_mlir = [](std::string_view body) {
    return support::text("func.func @kernel(%x: f32) {{\n  {}\n  return\n}}\n", body);
  };
  const std::map<std::string, std::vector<std::pair<std::string, std::string>>> mistakes{
      {"llvm",
       {{in_llvm("no_such_instruction"), "no_such_instruction"},
        {in_llvm("%x = add i32 %x, 1"), "Only PHI nodes"},
        {in_llvm("call void @unwanted()", R"(declare void @unwanted() "dontcall-error"="refused")"), "refused"},
        {in_llvm("call void @llvm.nvvm.barrier0()", "declare void @llvm.nvvm.barrier0()"), "fatal error in LLVM"},
        {in_llvm("call void @elsewhere()", "declare void @elsewhere()"), "elsewhere"},
        {"", "kernel"}}},
      {"mlir",
       {{in_mlir("arith.no_such_operation"), "no_such_operation"},
        {in_mlir("%y = arith.addi %x, %x : f32"), "arith.addi"},
        {in_mlir("vector.print %x : f32"), "printF32"},
        {in_mlir("llvm.inline_asm has_side_effects \"nop\", \"\" : () -> ()"), "fatal error in LLVM"}}}};
  for (const std::string& backend : present_backends()) {
    for (const std::pair<std::string, std::string>& mistake : mistakes.at(backend)) {
      INFO(mistake.first);
      CHECK_THROWS_WITH_AS(compile_and_run(backend, {"kernel", mistake.first}), Contains(mistake.second.c_str()),
                           CompileError);
      CHECK(stores(backend, 5));
    }
    CHECK_THROWS_AS(find("cpu").backend(backend, "").load({"kernel", ""}, "not an object file"), CompileError);
  }
}

TEST_CASE("modules: threads compile at once, and so does the child of a fork made meanwhile") {
  for (const std::string& backend : present_backends()) {
    std::atomic<int> wrong = 0;
    std::vector<std::jthread> threads;
    for (int thread = 1; thread <= 3; ++thread) {
      threads.emplace_back([&, thread] {
        for (int round = 0; round < 20; ++round) wrong += stores(backend, 100 * thread + round) ? 0 : 1;
      });
    }
    for (int round = 1; round <= 5; ++round) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(60);
        _exit(stores(backend, round) ? 0 : 1);
      }
      int status = -1;
      waitpid(child, &status, 0);
      CHECK(status == 0);
    }
    threads.clear();
    CHECK(wrong == 0);
  }
}

#if defined(__x86_64__)
TEST_CASE("a subnormal constant is compiled as it is, though the host flushes them") {
  for (const std::string& backend : present_backends({"clang", "llvm", "mlir"})) {
    const Runtime runtime({.device = "cpu", .cpu_backend = backend});
    const auto shifted = jit([](const Tensor& x) { return x + 0x1p-140; });
    const Tensor x = tensor({0.f, 0x1p-140f});
    std::fenv_t original;
    std::fegetenv(&original);
    constexpr unsigned flush_subnormals = 0x8040;
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | flush_subnormals);
    const std::vector<float> sums = shifted(x).to_vector<float>();
    std::fesetenv(&original);
    CHECK_MESSAGE(sums == (std::vector{0x1p-140f, 0x1p-139f}), backend);
  }
}
#endif

TEST_CASE("modules: LLVM's and MLIR's own tools accept what is dumped") {
  for (const std::string& backend : present_backends()) {
    const std::vector<std::string> tools =
        backend == "llvm" ? std::vector<std::string>{"opt-19", "llc-19"} : std::vector<std::string>{"mlir-opt-19"};
    if (!has_programs(tools)) continue;
    const support::TemporaryDirectory folder;
    const Runtime runtime({.device = "cpu", .cpu_backend = backend, .dump_dir = folder.path()});
    for (const uint64_t seed : {0, 1}) realize(property::random_program(seed, {}, 5000).outputs);
    const Tensor x = randn({37, 50}).realize();
    realize({relu(matmul(x, x.transpose(0, 1))), softmax(x).cast(f16), gather(x, 1, argmax(x, 1, true))});
    const std::vector<path> files{std::filesystem::directory_iterator(folder.path()), {}};
    CHECK(files.size() >= 4);
    for (const path& file : files) {
      CHECK(file.extension() == (backend == "llvm" ? ".ll" : ".mlir"));
      for (const std::string& tool : tools) run_tool({tool, file, "-o", folder.path() / "output"});
    }
  }
}

}  // namespace
}  // namespace mind::device
