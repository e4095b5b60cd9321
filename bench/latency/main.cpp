// The latency of single calls of a small network, as a host with deadlines sees it: each includes the wait for its end.
//
//   mind_latency [CALLS]
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "mind/mind.h"

namespace {

using namespace mind;

void report(const char* name, int calls, const std::function<void()>& call) {
  ProgramTiming timing;
  timing.calls.resize(calls);
  for (double& seconds : timing.calls) {
    const auto start = std::chrono::steady_clock::now();
    call();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::printf("  %-14s", name);
  for (const double percent : {50.0, 99.0, 99.9, 100.0}) std::printf(" %10.1f", timing.percentile(percent) * 1e6);
  std::printf("\n");
}

void measure(int64_t batch, int64_t width, int calls) {
  const nn::Linear first(width, width), second(width, width), last(width, 16);
  const auto predict = jit([&](const Tensor& x) { return softmax(last(relu(second(relu(first(x)))))); });
  const NoGrad inference;
  const Tensor x = randn({batch, width}).realize();
  predict.warm_up(x);
  predict.forbid_tracing();
  PreparedCall call = predict.prepare(x);
  // A host would bring memory of its own. Nothing else reads this.
  const auto input = data_ptr(x), output = data_ptr(zeros({batch, 16}));
  const InputBuffer in{input.get(), call.input_bytes(0)};
  const OutputBuffer out{const_cast<void*>(output.get()), call.output_bytes(0)};

  std::printf("batch %ld, width %ld\n", batch, width);
  report("jit", calls, [&] { predict(x), synchronize(); });
  report("prepared", calls, [&] { call({in}, {out}); });
  report("start and wait", calls, [&] { call.start({in}, {out}), call.wait(); });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view given = argc > 1 ? argv[1] : "100000";
  int calls = 0;
  if (std::from_chars(given.begin(), given.end(), calls).ptr != given.end() || calls < 1 || argc > 2)
    throw Error("it takes one argument: the number of calls, which is at least 1");
  std::printf("%-16s %10s %10s %10s %10s  (us)\n", zeros({}).device().name().c_str(), "median", "99%", "99.9%",
              "slowest");
  measure(1, 64, calls);
  measure(1, 512, calls);
  measure(16, 256, calls);
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "mind_latency: %s\n", error.what());
  return 1;
}
