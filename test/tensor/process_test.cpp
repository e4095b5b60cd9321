// What takes a process of its own: the environment, the cache on disk, fork and exit.
// The programs are skipped test cases, which this binary runs by starting itself again.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <iostream>

#include "jit/context.h"
#include "runtime/children.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;
namespace fs = std::filesystem;

namespace {

size_t threads_in_process() { return std::distance(fs::directory_iterator("/proc/self/task"), {}); }

/// Large enough for every thread to get a share.
float threaded_work() { return max(sum(sqrt(full({512, 4096}, 4).realize()), 1)).item<float>(); }

struct ReadAtExit {
  Tensor held;
  ~ReadAtExit() {
    try {
      if (held.defined()) std::cout << held + 1;
    } catch (const DeviceError& error) {
      std::cout << error.what();
    }
  }
} global;

}  // namespace

TEST_CASE("program: compute" * doctest::skip()) {
  try {
    std::cout << sum(tensor({1., 2.}) * 2) << " compiled " << Runtime::current().stats().kernels_compiled;
  } catch (const DeviceError& error) {
    std::cout << "DeviceError: " << error.what();
  }
}

TEST_CASE("program: threads" * doctest::skip()) {
  const size_t before = threads_in_process();
  CHECK(threaded_work() == 8192);
  std::cout << threads_in_process() - before + 1;
}

TEST_CASE("program: fork" * doctest::skip()) {
  CHECK(threaded_work() == 8192);
  const bool on_cpu = zeros({}).device() == "cpu";
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    try {
      const bool right = threaded_work() == 8192 && sum(arange(5)).item<int>() == 10;
      _exit(on_cpu && right ? 0 : 1);
    } catch (const DeviceError&) {
      _exit(on_cpu ? 1 : 0);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  std::cout << status << ' ' << threaded_work();
}

TEST_CASE("program: product" * doctest::skip()) {
  std::cout << sum(matmul(ones({24, 40}).realize(), ones({40, 72}).realize()).realize());
}

TEST_CASE("program: exit" * doctest::skip()) { global.held = tensor({threaded_work()}) * 2; }

TEST_CASE("process: a second run compiles nothing, and the library prints nothing unasked") {
  const Children children;
  CHECK(children.run("compute") == "6.0 compiled 1");
  CHECK(!fs::is_empty(children.cache));
  CHECK(children.run("compute") == "6.0 compiled 0");
}

TEST_CASE("process: eight share an empty cache, and truncated entries are rebuilt") {
  const Children children;
  std::vector<std::future<std::string>> outputs(8);
  for (auto& output : outputs) output = std::async(std::launch::async, [&] { return children.run("compute"); });
  for (auto& output : outputs) CHECK(output.get().starts_with("6.0 compiled"));
  for (const auto& entry : fs::recursive_directory_iterator(children.cache)) {
    if (entry.is_regular_file()) fs::resize_file(entry, entry.file_size() / 2);
  }
  CHECK(children.run("compute") == "6.0 compiled 1");
  CHECK(children.run("compute") == "6.0 compiled 0");
}

TEST_CASE("process: a search's answers last on disk, unless they are damaged or for another number of threads") {
  const Children children;
  const auto searches = [&](const std::string& threads) {
    const std::string output = children.run("product", {"MIND_TUNE_MS=1", "MIND_DEBUG=1", "MIND_THREADS=" + threads});
    CHECK(contains(output, "69120"));
    return contains(output, "tuned a kernel");
  };
  CHECK(searches("1"));
  CHECK(!searches("1"));
  CHECK(searches("2"));
  for (const auto& entry : fs::directory_iterator(children.cache)) support::write_file(entry, "damaged");
  CHECK(searches("1"));
  CHECK(contains(children.run("compute", {"MIND_TUNE_MS=soon"}), "MIND_TUNE_MS is 'soon'"));
}

TEST_CASE("process: the cache defaults to the XDG folder, and may be unusable") {
  const Children children;
  children.run("compute", {"MIND_CACHE_DIR=", "XDG_CACHE_HOME=" + children.root.path().string()});
  CHECK(!fs::is_empty(children.root.path() / "mind"));
  CHECK(children.run("compute", {"MIND_CACHE_DIR=/dev/null/cache"}) == "6.0 compiled 1");
}

TEST_CASE("process: fork and exit") {
  const Children children;
  CHECK(children.run("fork", {"MIND_THREADS=4"}) == "0 8192");
  // NVIDIA's driver ends before the destructors of statics that are older than it.
  const std::string last_words = zeros({}).device() == "cpu"
                                     ? "[16385.]"
                                     : std::string(is_approximate() ? "the WebGPU" : "the CUDA") +
                                           " driver has shut down, as the process is exiting";
  CHECK(children.run("exit", {"MIND_THREADS=4"}) == last_words);
}

TEST_CASE("process: MIND_THREADS") {
  const Children children;
  CHECK(children.run("threads", {"MIND_DEVICE=cpu", "MIND_THREADS=1"}) == "1");
  CHECK(children.run("threads", {"MIND_DEVICE=cpu", "MIND_THREADS=3"}) == "3");
}

TEST_CASE("process: MIND_DUMP_DIR and MIND_DEBUG, with a warm cache") {
  const Children children;
  const fs::path dump = children.root.path() / "dump";
  children.run("compute");
  CHECK(children.run("compute", {"MIND_DUMP_DIR=" + dump.string()}) == "6.0 compiled 0");
  const fs::path file = fs::directory_iterator(dump)->path();
  const exec::Context context({});
  CHECK(file.extension() == "." + context.backend(context.default_device())->extension());
  for (const int level : {1, 2, 3}) {
    const std::string output = children.run("compute", {"MIND_DEBUG=" + std::to_string(level)});
    CAPTURE(output);
    CHECK(contains(output, file.stem()));
    for (const char* part : {" us ", "GFLOP/s", "GB/s"}) CHECK(contains(output, part));
    CHECK(contains(output, *support::read_file(file)) == (level >= 2));
    CHECK(contains(output, "mind: after") == (level == 3));
  }
}

TEST_CASE("process: bad settings throw, naming the value") {
  const Children children;
  for (const std::string setting : {"MIND_DEVICE=abacus", "MIND_CPU_BACKEND=abacus", "MIND_CUDA_BACKEND=abacus",
                                    "MIND_THREADS=0", "MIND_THREADS=2x", "MIND_DEBUG=-1", "MIND_DEBUG=yes"}) {
    const std::string output = children.run("compute", {setting});
    CAPTURE(output);
    CHECK(output.starts_with("DeviceError"));
    CHECK(contains(output, "'" + setting.substr(setting.find('=') + 1) + "'"));
  }
  CHECK(contains(children.run("compute", {"MIND_DEVICE=cuda", "CUDA_VISIBLE_DEVICES="}), "DeviceError"));
  CHECK(contains(children.run("compute", {"MIND_DEVICE=webgpu", "MIND_WGPU_LIBRARY=/nonexistent"}), "install version"));
}

TEST_CASE("process: without a compiler, the C backend says so and the interpreter works") {
  const Children children;
  const std::string output =
      children.run("compute", {"MIND_DEVICE=cpu", "MIND_CPU_BACKEND=clang", "MIND_CC=", "PATH=/nonexistent"});
  CHECK(output.starts_with("DeviceError"));
  CHECK(contains(output, "install"));
  CHECK(children.run("compute", {"MIND_DEVICE=CPU", "MIND_CPU_BACKEND=Interp", "PATH=/nonexistent"}) ==
        "6.0 compiled 0");
}
