// What the server counts, in Prometheus's text format.
#pragma once

#include <chrono>
#include <map>
#include <mutex>

#include "mind/runtime.h"
#include "serve/messages/protocol.h"

namespace mind::serve {

using Clock = std::chrono::steady_clock;

class Histogram {
 public:
  explicit Histogram(std::vector<double> limits) : limits_(std::move(limits)), counts_(limits_.size() + 1) {}

  void observe(double value);
  std::string text(std::string_view name, std::string_view help) const;

 private:
  std::vector<double> limits_;
  /// For each limit, and then for what is beyond all.
  std::vector<uint64_t> counts_;
  double sum_ = 0;
};

/// Thread-safe.
class Metrics {
 public:
  /// `protocol` is a literal.
  void count_request(std::string_view protocol, Status status, Clock::time_point arrival);
  void count_batch(size_t requests, Clock::time_point start);
  std::string text(size_t queue_length, const Stats& stats) const;

 private:
  static Histogram of_seconds();

  mutable std::mutex mutex_;
  std::map<std::pair<std::string_view, Status>, uint64_t> requests_;
  Histogram request_seconds_ = of_seconds(), batch_seconds_ = of_seconds();
  Histogram batch_requests_{{1, 2, 4, 8, 16, 32, 64, 128, 256}};
};

}  // namespace mind::serve
