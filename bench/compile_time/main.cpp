// What it costs to compile a long graph: the first call of a traced function, each in a process of its own.
//
//     mind_compile_time [lstm | lstm_gradient | adds] [LENGTH]...
#include <mind/mind.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace {

using namespace mind;

constexpr int64_t batch = 8, width = 64;

/// Makes the weights and the input, and returns the call that is to be timed.
using Graph = std::function<void()> (*)(int64_t length);

template <bool with_gradient>
std::function<void()> lstm(int64_t steps) {
  const nn::LSTM layer(width, width);
  const Tensor sequence = randn({steps, batch, width}).realize();
  const auto traced = jit([layer](const Tensor& x) {
    const Tensor output = layer(x).output;
    return with_gradient ? grad(sum(output * output), nn::parameters(layer)) : std::vector{output};
  });
  return [=] { traced(sequence); };
}

std::function<void()> adds(int64_t count) {
  const Tensor start = randn({width}).realize();
  const auto traced = jit([count](const Tensor& x) {
    Tensor total = x;
    for (int64_t i = 0; i < count; ++i) total = total + x;
    return total;
  });
  return [=] { traced(start); };
}

double seconds_of(const std::function<void()>& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

void print_row(const std::string& name, Graph graph, int64_t length, const std::string& cache_dir, const char* cache) {
  const Runtime runtime({.cache_dir = cache_dir});
  const std::function<void()> call = graph(length);
  synchronize();
  const Stats before = runtime.stats();
  const double megabytes = peak_megabytes(), first = seconds_of(call);
  const Stats after = runtime.stats();
  std::printf("| %s/%ld | %s | %.2f s | %.0f MB | %lu | %lu | %.2f ms |\n", name.c_str(), length, cache, first,
              peak_megabytes() - megabytes, after.kernels_compiled - before.kernels_compiled,
              after.kernels_launched - before.kernels_launched, seconds_of(call) * 1e3);
}

bool succeeds_in_a_child(const std::function<void()>& work) {
  (void)std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    try {
      work();
    } catch (const Error& error) {
      (void)std::fprintf(stderr, "error: %s\n", error.what());
      _exit(1);
    }
    _exit(std::fflush(stdout) == 0 ? 0 : 1);
  }
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool print_rows(const std::string& name, Graph graph, int64_t length) {
  std::string folder = std::filesystem::temp_directory_path() / "mind-compile-time-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return false;
  const bool succeeded = succeeds_in_a_child([&] { print_row(name, graph, length, folder, "empty"); }) &&
                         succeeds_in_a_child([&] { print_row(name, graph, length, folder, "warm"); });
  std::filesystem::remove_all(folder);
  return succeeded;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, Graph> known{{"lstm", lstm<false>}, {"lstm_gradient", lstm<true>}, {"adds", adds}};
  std::vector<std::string> names;
  std::vector<int64_t> lengths;
  for (const std::string& word : std::vector<std::string>(argv + 1, argv + argc)) {
    if (known.contains(word)) {
      names.push_back(word);
    } else if (lengths.emplace_back(std::strtoll(word.c_str(), nullptr, 10)) <= 0) {
      (void)std::fputs("usage: mind_compile_time [lstm | lstm_gradient | adds] [LENGTH]...\n", stderr);
      return 2;
    }
  }
  if (names.empty()) names = {"lstm", "lstm_gradient"};
  if (lengths.empty()) lengths = {100, 1000};
  std::puts("| Graph | Cache | First call | Added memory | Kernels compiled | Launches | Second call |");
  std::puts("|---|---|---:|---:|---:|---:|---:|");
  for (const std::string& name : names) {
    for (const int64_t length : lengths) {
      if (!print_rows(name, known.at(name), length)) return 1;
    }
  }
}
