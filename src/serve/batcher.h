// The queue in front of the model, and the thread that joins its calls and runs them.
#pragma once

#include <condition_variable>
#include <future>
#include <thread>

#include "mind/serve.h"
#include "serve/metrics.h"
#include "serve/model.h"

namespace mind::serve {

class Batcher {
 public:
  /// All must outlive it.
  Batcher(const Model& model, const ServerOptions& options, Runtime& runtime, Metrics& metrics);
  /// After the last `run` has returned.
  ~Batcher();

  /// Waits for the outputs. Refuses at once if the queue is full, and at the deadline at the latest.
  Arrays run(Call call, Clock::time_point deadline);
  /// From now on, no call waits for others.
  void hurry();
  size_t queue_length() const;

 private:
  struct Job {
    Call call;
    Clock::time_point arrival = Clock::now();
    std::promise<Arrays> outputs = {};
  };
  /// Shared, as a caller may give up while its job runs.
  using Jobs = std::vector<std::shared_ptr<Job>>;

  struct Batch {
    Jobs jobs;
    bool is_full;
  };

  void work(Runtime& runtime);
  /// Empty once it is to end.
  Jobs take_batch();
  /// The oldest job, and those that can join it.
  Batch first_batch() const;
  void answer(std::span<const std::shared_ptr<Job>> jobs);

  const Model& model_;
  const ServerOptions& options_;
  Metrics& metrics_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Jobs queue_;
  bool hurries_ = false, ends_ = false;
  std::thread worker_;
};

}  // namespace mind::serve
