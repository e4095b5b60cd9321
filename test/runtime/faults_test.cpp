// Faults of the cache, the compiler, memory and the process. Each ends in right results or a clear error.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "runtime/children.h"
#include "runtime/hooks.h"
#include "runtime/workloads.h"

using namespace mind;
using namespace checks;
namespace fs = std::filesystem;

namespace {

/// Computes with nothing in memory, as a new process would, and returns how many kernels that compiled.
uint64_t compute_afresh(const RuntimeConfig& config) {
  Runtime runtime(config);
  runtime.trim_memory();
  CHECK(values(sum(arange(37, f32) * arange(37, f32))) == exactly({16206}));
  return runtime.stats().kernels_compiled;
}

fs::path write_script(const fs::path& path, const std::string& body) {
  support::write_file(path, "#!/bin/sh\n" + body + "\n");
  fs::permissions(path, fs::perms::owner_all);
  return path;
}

int status_of_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("faults: a cache on a full disk" * doctest::skip(!hooks::sees_system_calls)) {
  const support::TemporaryDirectory cache;
  {
    const hooks::FullDisk full(fs::canonical(cache.path()));
    CHECK(compute_afresh({.cache_dir = cache.path()}) == 1);
    CHECK(hooks::FullDisk::refusals() > 0);
    CHECK(fs::is_empty(cache.path()));
  }
  CHECK(compute_afresh({.cache_dir = cache.path()}) == 1);
  CHECK(compute_afresh({.cache_dir = cache.path()}) == 0);
}

TEST_CASE("program: read-only cache" * doctest::skip()) {
  const support::TemporaryDirectory cache;
  fs::permissions(cache.path(), fs::perms::owner_write, fs::perm_options::remove);
  fs::permissions(cache.path(), fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  const RuntimeConfig config{.device = "cpu", .cpu_backend = "clang", .c_compiler = "cc", .cache_dir = cache.path()};
  const auto work = [&] {
    constexpr uid_t nobody = 65534;  // as no permission stops root
    return (geteuid() != 0 || setuid(nobody) == 0) && compute_afresh(config) + compute_afresh(config) == 2;
  };
  std::cout << status_of_child(work) << (fs::is_empty(cache.path()) ? " empty" : " written");
}

TEST_CASE("faults: a cache that is read-only") {
  CHECK(Children().run("read-only cache", {"TMPDIR=/tmp"}) == "0 empty");
}

TEST_CASE("faults: a cache that is missing, is removed in use, or is a file") {
  const support::TemporaryDirectory root;
  const fs::path cache = root.path() / "not" / "yet";
  const Runtime runtime({.cache_dir = cache});
  CHECK(values(arange(1031)[1030] * 3) == exactly({3090}));
  CHECK(compute_afresh({.cache_dir = cache}) == 1);
  fs::remove_all(root.path() / "not");
  CHECK(values(sum(arange(1033) % 2)) == exactly({516}));
  CHECK(!fs::is_empty(cache));
  fs::remove_all(cache);
  support::write_file(cache, "a file");
  CHECK(compute_afresh({.cache_dir = cache}) == 1);
  CHECK(support::read_file(cache) == "a file");
}

TEST_CASE("faults: entries that are damaged, or that another user could have written, are built again") {
  const support::TemporaryDirectory cache;
  const auto flip_a_bit = [](const fs::path& entry) {
    std::string bytes = support::read_file(entry).value();
    bytes[bytes.size() * 3 / 4] ^= 4;
    support::write_file(entry, bytes);
  };
  const auto share = [](const fs::path& entry) {
    fs::permissions(entry, fs::perms::others_write, fs::perm_options::add);
  };
  const auto link = [&](const fs::path& entry) {
    fs::rename(entry, entry.native() + ".elsewhere");
    fs::create_symlink(entry.native() + ".elsewhere", entry);
  };
  CHECK(compute_afresh({.cache_dir = cache.path()}) == 1);
  for (const auto& spoil : std::vector<std::function<void(const fs::path&)>>{flip_a_bit, share, link}) {
    for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(cache.path()), {})) spoil(entry);
    CHECK(compute_afresh({.cache_dir = cache.path()}) == 1);
    CHECK(compute_afresh({.cache_dir = cache.path()}) == 0);
  }
}

TEST_CASE("faults: a compiler that crashes, writes nonsense or hangs") {
  const support::TemporaryDirectory folder;
  const fs::path mode = folder.path() / "mode";
  const fs::path compiler = write_script(folder.path() / "cc", R"(case $(cat "${0%/*}/mode") in
  crash) kill -KILL $$ ;;
  nonsense) for last; do :; done; echo nonsense >"$last" ;;
  hang) echo $$ >"${0%/*}/pid"; exec sleep 600 ;;
  hang-below) sleep 600 & echo $! >"${0%/*}/pid"; wait ;;
  *) exec cc "$@" ;;
esac)");
  const auto hangs_still = [&] {
    const std::string status =
        support::read_file("/proc/" + std::to_string(std::stoi(support::read_file(folder.path() / "pid").value())) +
                           "/status")
            .value_or("");
    return contains(status, "State:\tS");
  };
  RuntimeConfig config{
      .device = "cpu", .cpu_backend = "clang", .c_compiler = compiler, .cache_dir = folder.path() / "cache"};
  Runtime runtime(config);
  const Tensor lazy = sum(arange(41, f32));
  support::write_file(mode, "crash");
  CHECK_FAILS(lazy.realize(), CompileError, "crashed (Killed)");
  support::write_file(mode, "nonsense");
  CHECK_FAILS(lazy.realize(), CompileError, "failed on kernel.o");
  support::write_file(mode, "hang");
  {
    const Repeating cancelling([&] {
      if (!support::read_file(folder.path() / "pid").value_or("").empty()) runtime.cancel();
    });
    CHECK_FAILS(lazy.realize(), CancelledError, "cancelled");
  }
  CHECK(!hangs_still());
  {
    support::write_file(mode, "hang-below");
    config.timeout_ms = 50;
    const Runtime limited(config);
    CHECK_FAILS(lazy.realize(), LimitError, "cc took longer than timeout_ms = 50");
  }
  CHECK(!hangs_still());
  support::write_file(mode, "work");
  CHECK(values(lazy) == exactly({820}));
}

TEST_CASE("faults: a tensor that is beyond the device's memory") {
  const Tensor x = arange(1 << 20, f32).realize();
  CHECK_FAILS((x.unsqueeze(1) * x).realize(), LimitError, "out of memory");
  CHECK(values(x[3] * 2) == exactly({6}));
}

TEST_CASE("faults: a GPU whose memory fills up" * doctest::skip(!is_chosen("cuda"))) {
  const SmallNetwork network;
  optim::SGD optimizer(nn::parameters(network));
  const Tensor x = sample_f32({1 << 22, 8}, 1);
  const auto step = jit([&] { optimizer.step(mean(network(x))); });
  step();
  const Values before = all_values(nn::parameters(network));
  std::vector<Tensor> hoard;
  for (const int64_t elements : {1 << 30, 1 << 24}) {
    const auto fill = [&] {
      while (true) hoard.push_back(ones({elements}).realize());
    };
    CHECK_FAILS(fill(), LimitError, "out of memory");
  }
  CHECK_FAILS(step(), LimitError, "out of memory");
  CHECK(all_values(nn::parameters(network)) == before);
  hoard.clear();
  step();
  CHECK(all_values(nn::parameters(network)) != before);
  Runtime::current().trim_memory();
}

TEST_CASE("program: little address space" * doctest::skip()) {
  const Runtime runtime({.max_threads = 1, .device = "cpu"});
  const auto of_size = [](int64_t elements) { return arange(elements, i32).realize()[9].item<int>(); };
  of_size(1 << 10);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit{pages * getpagesize() + (400 << 20), RLIM_INFINITY};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);
  CHECK_FAILS(of_size(1 << 27), LimitError, "out of memory");
  std::cout << of_size(1 << 26) << of_size(3 << 24);  // the second needs what the allocator has kept of the first
}

TEST_CASE("faults: the host has no memory for a tensor" * doctest::skip(hooks::is_sanitized)) {
  CHECK(Children().run("little address space") == "99");
}

TEST_CASE("faults: whichever of a step's allocations fails, the step is made whole or not at all") {
  const auto train = [](bool traced, bool disturbed) {
    const Runtime runtime({.seed = 1, .max_threads = 1, .device = "cpu", .cpu_backend = "clang"});
    const nn::Linear layer(4, 2);
    optim::SGD optimizer(nn::parameters(layer), {.lr = 1e-3, .momentum = 0.9});
    const Tensor x = sample_f32({3, 4}, 1);
    realize(nn::parameters(layer));
    const auto eager = [&] { optimizer.step(sum(layer(x) * layer(x))); };
    const auto replayed = jit(eager);
    // The first step makes a plan, with far more allocations. In later ones each is tried.
    for (int done = 0; done < 3; ++done) {
      for (uint64_t doomed = 1;; doomed += done == 0 || hooks::is_sanitized ? 1 + doomed / 16 : 1) {
        try {
          const hooks::FailingAllocation failing(disturbed ? doomed : UINT32_MAX);
          traced ? replayed() : eager();
          break;
        } catch (const std::bad_alloc&) {
          REQUIRE(disturbed);
        }
      }
    }
    return all_values({layer.weight, layer.bias, optimizer.steps()});
  };
  for (const bool traced : {false, true}) {
    const Values expected = train(traced, false);
    CHECK(train(traced, true) == expected);
  }
}

TEST_CASE("faults: a process that is killed while it saves leaves the old checkpoint whole") {
  const Runtime runtime({.max_threads = 1, .device = "cpu"});
  const support::TemporaryDirectory folder;
  const fs::path path = folder.path() / "run.safetensors";
  const Tensor weights = zeros({1 << 18}).realize();
  int step = 1;
  const nn::Checkpoint checkpoint{{"weights", weights}, {"step", step}};
  checkpoint.save(path);
  const std::string old = support::read_file(path).value();
  weights.assign(weights + 1);
  weights.realize();
  step = 2;
  for (const rlim_t written : {size_t{0}, size_t{9}, old.size() / 2, old.size() - 1}) {
    const int status = status_of_child([&] {
      (void)std::signal(SIGXFSZ, [](int) { (void)raise(SIGKILL); });
      const rlimit limit{written, written};
      setrlimit(RLIMIT_FSIZE, &limit);
      checkpoint.save(path);
      return true;
    });
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    CHECK((support::read_file(path) == old));
  }
  const bool has_nameless_files =
      support::Descriptor(open(folder.path().c_str(), O_WRONLY | O_TMPFILE, 0600)).number() >= 0;
  if (has_nameless_files) CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
  checkpoint.load(path);
  CHECK((step == 1 && max(weights).item<float>() == 0));
}

TEST_CASE("program: everything in one folder" * doctest::skip()) {
  const fs::path folder = fs::temp_directory_path();
  const Runtime runtime({.profile = true, .trace = true});
  const Tensor lazy = sum(tensor({1.0, 2.0}) * 2), loaded = zeros({});
  explain(lazy, folder / "l'été.html");
  nn::Checkpoint{{"x", lazy}}.save(folder / "\"a\" b.safetensors");
  nn::Checkpoint{{"x", loaded}}.load(folder / "\"a\" b.safetensors");
  save_trace(folder / "$(trace).json", runtime.execution_trace());
  std::cout << loaded << ' ' << load_trace(folder / "$(trace).json").devices.size();
}

TEST_CASE("faults: paths with spaces, quotes and accents") {
  const Children children;
  const fs::path odd = children.root.path() / "-l'été \"à\" $HOME; a\\b %s";
  fs::create_directory(odd);
  const std::string compiler = write_script(odd / "c c", R"(exec cc "$@")");
  for (const std::string debugs : {"0", "1"}) {
    CHECK(children.run("everything in one folder",
                       {"TMPDIR=" + odd.string(), "MIND_CACHE_DIR=" + (odd / "cache").string(),
                        "MIND_DUMP_DIR=" + (odd / "dump").string(), "MIND_CC=" + compiler,
                        "MIND_DEBUG_INFO=" + debugs}) == "6.0 1");
  }
  CHECK((!fs::is_empty(odd / "cache") && !fs::is_empty(odd / "dump")));
}
