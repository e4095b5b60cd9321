#include "serve/metrics.h"

#include <algorithm>

namespace mind::serve {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return support::text("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

std::string single(std::string_view name, std::string_view type, std::string_view help, uint64_t value) {
  return heading(name, type, help) + support::text("{} {}\n", name, value);
}

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

}  // namespace

void Histogram::observe(double value) {
  ++counts_[std::ranges::lower_bound(limits_, value) - limits_.begin()];
  sum_ += value;
}

std::string Histogram::text(std::string_view name, std::string_view help) const {
  std::string lines = heading(name, "histogram", help);
  uint64_t count = 0;
  for (size_t i = 0; i < counts_.size(); ++i) {
    const std::string limit = i < limits_.size() ? support::text("{}", limits_[i]) : "+Inf";
    count += counts_[i];
    lines += support::text("{}_bucket{{le=\"{}\"}} {}\n", name, limit, count);
  }
  return lines + support::text("{0}_sum {1}\n{0}_count {2}\n", name, sum_, count);
}

Histogram Metrics::of_seconds() { return Histogram({1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30}); }

void Metrics::count_request(std::string_view protocol, Status status, Clock::time_point arrival) {
  const std::lock_guard lock(mutex_);
  ++requests_[{protocol, status}];
  if (status == Status::ok) request_seconds_.observe(seconds_since(arrival));
}

void Metrics::count_batch(size_t requests, Clock::time_point start) {
  const std::lock_guard lock(mutex_);
  batch_requests_.observe(static_cast<double>(requests));
  batch_seconds_.observe(seconds_since(start));
}

std::string Metrics::text(size_t queue_length, const Stats& stats) const {
  const std::lock_guard lock(mutex_);
  std::string lines = heading("mind_requests_total", "counter", "Inference requests, by protocol and HTTP status.");
  for (const auto& [kind, count] : requests_) {
    lines += support::text("mind_requests_total{{protocol=\"{}\",status=\"{}\"}} {}\n", kind.first,
                           static_cast<int>(kind.second), count);
  }
  lines += request_seconds_.text("mind_request_seconds", "From the arrival of a successful request to its answer.");
  lines += batch_requests_.text("mind_batch_requests", "Requests in each successful run of the model.");
  lines += batch_seconds_.text("mind_batch_seconds", "The time of each successful run of the model.");
  lines += single("mind_queue_length", "gauge", "Requests that wait for the model.", queue_length);
  lines += single("mind_kernels_compiled_total", "counter", "Kernels that missed every cache.", stats.kernels_compiled);
  return lines + single("mind_tensor_bytes", "gauge", "Memory that the runtime's tensors take.", stats.bytes_in_use);
}

}  // namespace mind::serve
