#include <algorithm>
#include <chrono>
#include <cmath>

#include "mind/inspect.h"
#include "support/options.h"

namespace mind {
namespace {

constexpr int fewest_timed_calls = 5;

template <class F>
double seconds_to_finish(const F& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double ProgramTiming::percentile(double percent) const {
  if (!(percent >= 0 && percent <= 100)) support::fail<Error>("a percentile is from 0 to 100, not {}", percent);
  if (calls.empty()) throw Error("percentile: no call was timed");
  std::vector<double> sorted = calls;
  std::ranges::sort(sorted);
  const double place = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place), above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], place - static_cast<double>(below));
}

ProgramTiming time_program(const TensorProgram& program, const std::map<std::string, Tensor>& inputs,
                           const TimingOptions& options) {
  support::require_below("time_program", "warmup", options.warmup);
  support::require_below("time_program", "runs", options.runs);
  support::require_below("time_program", "seconds", options.seconds);
  for (const auto& [name, input] : inputs) input.realize();
  synchronize();

  ProgramTiming timing{seconds_to_finish([&] { program.run(inputs); })};
  std::vector<Tensor> ordered;
  for (const TensorSpec& input : program.inputs()) ordered.push_back(inputs.at(input.name));
  const auto call = [&] {
    if (options.progress) options.progress(static_cast<int>(timing.calls.size()));
    return seconds_to_finish([&] { program(ordered); });
  };
  for (int i = 0; i < options.warmup; ++i) call();

  const int fewest = options.runs > 0 ? options.runs : fewest_timed_calls;
  double remaining = options.runs > 0 ? 0 : options.seconds;
  while (std::ssize(timing.calls) < fewest || remaining > 0) remaining -= timing.calls.emplace_back(call());
  return timing;
}

}  // namespace mind
