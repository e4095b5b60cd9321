// Caches stay within their bounds, memory stays flat, and an idle process rests.
// MIND_TEST_SOAK=1 runs 100,000 steps of each kind, and compiles 10,000 shapes.
#include <malloc.h>
#include <sys/resource.h>

#include <fstream>
#include <iostream>

#include "runtime/children.h"
#include "runtime/hooks.h"
#include "runtime/workloads.h"
#include "support/disk_cache.h"
#include "support/environment.h"

using namespace mind;
using namespace checks;
namespace fs = std::filesystem;

namespace {

bool soaks() { return support::environment("MIND_TEST_SOAK").has_value(); }

struct Footprint {
  int64_t heap, resident = 0, mappings, descriptors;
  uint64_t tensors = stats().bytes_in_use;

  Footprint()
      : heap(static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd)),
        mappings(std::ranges::count(support::read_file("/proc/self/maps").value(), '\n')),
        descriptors(std::distance(fs::directory_iterator("/proc/self/fd"), {})) {
    std::ifstream("/proc/self/statm") >> resident >> resident;
    resident *= getpagesize();
  }
};

/// From when the caches are full to the end.
void report_growth(int warm_rounds, int rounds, int64_t heap_slack, const std::function<void(int)>& round) {
  for (int i = 0; i < warm_rounds; ++i) round(i);
  synchronize();
  const Footprint before;
  for (int i = warm_rounds; i < rounds; ++i) round(i);
  synchronize();
  const Footprint after;
  const bool is_flat = after.heap <= before.heap + heap_slack && after.resident <= before.resident + (8 << 20) &&
                       after.mappings <= before.mappings + 64 && after.descriptors <= before.descriptors &&
                       after.tensors == before.tensors;
  std::cout << (is_flat ? "flat" : "growing") << " from round " << warm_rounds << " to " << rounds << ": heap "
            << before.heap << " to " << after.heap << ", resident " << before.resident << " to " << after.resident
            << ", mappings " << before.mappings << " to " << after.mappings << '\n';
}

uint64_t bytes_on_disk(const fs::path& folder) {
  uint64_t bytes = 0;
  for (const auto& entry : fs::directory_iterator(folder)) bytes += entry.file_size();
  return bytes;
}

}  // namespace

TEST_CASE("program: many steps" * doctest::skip()) {
  const SmallNetwork network;
  optim::Adam optimizer(nn::parameters(network));
  const auto train = [&](const Tensor& x, const Tensor& labels) {
    const Tensor loss = cross_entropy(dropout(network(x), 0.1), labels);
    optimizer.step(loss);
    return loss;
  };
  const auto traced = jit(train);
  const auto batch = [](int i) { return tensor(std::vector<float>(32, static_cast<float>(i % 7)), {4, 8}); };
  report_growth(1000, 100'000, 16 << 10, [&](int i) { traced(batch(i), tensor({0, 1, 2, 3})).item<float>(); });
  report_growth(200, soaks() ? 100'000 : 1500, 16 << 10,
                [&](int i) { train(batch(i), tensor({0, 1, 2, 3})).item<float>(); });
}

TEST_CASE("program: many shapes" * doctest::skip()) {
  const Runtime runtime(soaks() ? RuntimeConfig{.cache_mb = 16} : interpreter());
  const auto traced = jit([](const Tensor& x) { return x * 2; });
  report_growth(2500, 10'000, 2 << 20, [&](int i) {
    const Tensor x =
        tensor(std::vector<float>(static_cast<size_t>(i % 100 + 1) * (i / 100 + 1), 1), {i % 100 + 1, i / 100 + 1});
    const Tensor y = i % 2 == 0 ? traced(x) : x.transpose(0, 1) * 2;
    REQUIRE(y.to_vector<float>().back() == 2);
  });
}

TEST_CASE("memory: flat over many steps and many shapes" * doctest::skip(hooks::is_sanitized)) {
  for (const char* program : {"many steps", "many shapes"}) {
    const std::string report = Children().run(program);
    if (soaks()) std::cout << program << ":\n" << report;
    CHECK_MESSAGE((report.starts_with("flat") && !contains(report, "growing")), report);
  }
}

TEST_CASE("program: idle" * doctest::skip()) {
  const Runtime runtime({.max_threads = 4});
  const auto work = jit([](const Tensor& x) { return many_products(x, 2); });
  const PreparedCall call = work.prepare(ones({256, 256}));
  values(work(ones({256, 256})));
  const auto usage_after_a_rest = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1'000'000 + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
  };
  const int64_t before = usage_after_a_rest();
  std::cout << usage_after_a_rest() - before;
}

TEST_CASE("memory: an idle process uses no processor time") { CHECK(std::stoi(Children().run("idle")) <= 20'000); }

TEST_CASE("memory: trimming drops what is kept, and what is in use still works") {
  const support::TemporaryDirectory cache;
  Runtime runtime({.cache_dir = cache.path(), .cache_mb = 0});
  const auto traced = jit([](const Tensor& x) { return sum(x * 1.25); });
  const Tensor x = ones({43}).realize();
  const auto compilations = [&] {
    const uint64_t before = runtime.stats().kernels_compiled;
    CHECK(all_values({traced(x), max(x * x - x)}) == exactly({53.75, 0}));
    return runtime.stats().kernels_compiled - before;
  };
  compilations();
  CHECK(compilations() == 0);
  runtime.trim_memory();
  CHECK(compilations() == 1);
  traced.forget_traces();
  runtime.trim_memory();
  CHECK(compilations() == 2);
  CHECK(fs::is_empty(cache.path()));
}

TEST_CASE("memory: the cache on disk keeps to its bound, drops the oldest first, and leaves other files") {
  const support::TemporaryDirectory folder;
  const support::DiskCache cache{folder.path(), 1 << 20};
  const fs::path stranger = folder.path() / support::digest("named like an entry").hex();
  support::write_file(stranger, "someone else's");
  const auto key = [](int number) { return support::digest(std::to_string(number)); };
  for (int i = 0; i < 600; ++i) {
    cache.write(key(i), std::string(10'000, 'x'));
    fs::last_write_time(folder.path() / key(i).hex(), fs::file_time_type::clock::now() - std::chrono::hours(700 - i));
    REQUIRE(bytes_on_disk(folder.path()) <= cache.most_bytes);
  }
  CHECK((!cache.read(key(0)) && cache.read(key(560))));
  cache.trim(40'000);
  CHECK((cache.read(key(560)) && cache.read(key(599)) && !cache.read(key(590))));
  Runtime({.cache_dir = folder.path()}).trim_disk_cache();
  CHECK(std::vector<fs::path>(fs::directory_iterator(folder.path()), {}) == std::vector{stranger});
}
