#include "jit/watch/records.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "support/format.h"

namespace mind::exec {
namespace {

constexpr size_t most_events = 1 << 18;
/// Further kernels share a row.
constexpr size_t most_rows = 1 << 15;

template <class Totals>
void add_figures(Totals& totals, const ProfileReport::Kernel& more) {
  totals.launches += more.launches;
  totals.seconds += more.seconds;
  totals.flops += more.flops;
  totals.bytes += more.bytes;
}

}  // namespace

void Records::add_launch(const ProfileReport::Kernel& launch, device::Device& device, bool on_matrix_unit, double start,
                         uint64_t bytes_in_use) {
  std::string key = support::text("{}\n{}\n{}", launch.device, launch.name, support::join(launch.modules, "\n"));
  const std::lock_guard lock(mutex_);
  std::vector<Row>& rows = contents_.rows;
  const bool is_other = rows.size() >= most_rows && !contents_.row_of_key.contains(key);
  if (is_other) key = launch.device;
  const auto [entry, fresh] = contents_.row_of_key.try_emplace(std::move(key), rows.size());
  if (fresh)
    rows.push_back(
        {is_other ? ProfileReport::Kernel{"other kernels", launch.device} : launch, &device, on_matrix_unit});
  if (!fresh || is_other) add_figures(rows[entry->second].totals, launch);
  add_event(entry->second, start, launch.seconds, bytes_in_use);
}

void Records::add_plan(double start, uint64_t bytes_in_use) {
  const double seconds = now() - start;
  const std::lock_guard lock(mutex_);
  contents_.compile_seconds += seconds;
  ++contents_.plans;
  add_event(-1, start, seconds, bytes_in_use);
}

void Records::add_event(int row, double start, double seconds, uint64_t bytes_in_use) {
  if (contents_.events.size() == most_events) contents_.events.pop_front();
  contents_.events.push_back({row, gettid(), start, seconds, bytes_in_use});
}

void Records::add_compilations(uint64_t count) {
  const std::lock_guard lock(mutex_);
  contents_.kernels_compiled += count;
}

void Records::add_computation(ExecutionTrace::Computation computation) {
  const std::lock_guard lock(mutex_);
  contents_.devices.insert(computation.device);
  contents_.computations.push_back(std::move(computation));
}

void Records::add_capability(const std::string& name) {
  const std::lock_guard lock(mutex_);
  contents_.capabilities.insert(name);
}

void Records::add_explanation(Explanation explanation) {
  const std::lock_guard lock(mutex_);
  contents_.explanations.push_back(std::move(explanation));
}

void Records::clear() {
  const std::lock_guard lock(mutex_);
  contents_ = Contents();
}

std::vector<KernelProfile> Records::totals_by_name() const {
  std::vector<KernelProfile> kernels;
  std::map<std::string, int> position_of_name;
  const std::lock_guard lock(mutex_);
  for (const Row& row : contents_.rows) {
    const auto [entry, fresh] = position_of_name.try_emplace(row.totals.name, kernels.size());
    add_figures(fresh ? kernels.emplace_back(KernelProfile{row.totals.name}) : kernels[entry->second], row.totals);
  }
  std::ranges::sort(kernels, std::greater(), &KernelProfile::seconds);
  return kernels;
}

ProfileReport Records::report(int threads) const {
  std::unique_lock lock(mutex_);
  std::vector<Row> rows = contents_.rows;
  ProfileReport report{{},
                       {contents_.events.begin(), contents_.events.end()},
                       contents_.compile_seconds,
                       contents_.plans,
                       contents_.kernels_compiled};
  lock.unlock();
  std::multimap<double, size_t, std::greater<>> by_time;
  for (size_t i = 0; i < rows.size(); ++i) by_time.emplace(rows[i].totals.seconds, i);
  std::vector<int> position_of_row(rows.size());
  for (const auto& [seconds, i] : by_time) {
    position_of_row[i] = static_cast<int>(report.kernels.size());
    compare_with_peak(report.kernels.emplace_back(std::move(rows[i].totals)), rows[i].device->peak(threads),
                      rows[i].on_matrix_unit);
  }
  for (ProfileReport::Event& event : report.events)
    event.kernel = event.kernel < 0 ? -1 : position_of_row[event.kernel];
  return report;
}

ExecutionTrace Records::trace() const {
  const std::lock_guard lock(mutex_);
  return {{contents_.devices.begin(), contents_.devices.end()},
          {contents_.capabilities.begin(), contents_.capabilities.end()},
          contents_.computations};
}

std::vector<Explanation> Records::take_explanations() {
  const std::lock_guard lock(mutex_);
  return std::exchange(contents_.explanations, {});
}

void compare_with_peak(ProfileReport::Kernel& kernel, const device::Peak& peak, bool on_matrix_unit) {
  const auto share = [&](double amount, double rate) {
    return kernel.seconds * rate > 0 ? amount / kernel.seconds / rate : 0;
  };
  kernel.share_of_peak = share(kernel.flops, on_matrix_unit ? peak.matrix_flops : peak.flops);
  kernel.share_of_bandwidth = share(kernel.bytes, peak.bytes);
}

}  // namespace mind::exec
