#include "serve/batcher.h"

namespace mind::serve {

Batcher::Batcher(const Model& model, const ServerOptions& options, Runtime& runtime, Metrics& metrics)
    : model_(model), options_(options), metrics_(metrics), worker_([this, &runtime] { work(runtime); }) {}

Batcher::~Batcher() {
  std::unique_lock lock(mutex_);
  ends_ = true;
  lock.unlock();
  changed_.notify_one();
  worker_.join();
}

Arrays Batcher::run(Call call, Clock::time_point deadline) {
  const auto job = std::make_shared<Job>(Job{std::move(call)});
  std::future<Arrays> outputs = job->outputs.get_future();
  std::unique_lock lock(mutex_);
  const bool has_room = std::ssize(queue_) < options_.max_queue_length;
  if (has_room) queue_.push_back(job);
  lock.unlock();
  if (!has_room) refuse(Status::overloaded, "the queue is full, with {} requests", options_.max_queue_length);
  changed_.notify_one();

  if (outputs.wait_until(deadline) == std::future_status::ready) return outputs.get();
  lock.lock();
  const char* const stage = std::erase(queue_, job) > 0 ? "waited in the queue" : "was being computed";
  refuse(Status::unavailable, "time ran out while the request {}; the limit is {} ms", stage, options_.timeout_ms);
}

void Batcher::hurry() {
  const std::lock_guard lock(mutex_);
  hurries_ = true;
  changed_.notify_one();
}

size_t Batcher::queue_length() const {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

void Batcher::work(Runtime& runtime) {
  const Runtime::Scope scope = runtime.enter();
  for (Jobs jobs; !(jobs = take_batch()).empty(); jobs.clear()) answer(jobs);
}

Batcher::Jobs Batcher::take_batch() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return ends_ || !queue_.empty(); });
    if (ends_) return {};
    Batch batch = first_batch();
    const Clock::time_point due = queue_.front()->arrival + std::chrono::microseconds(options_.batch_wait_us);
    if (batch.is_full || hurries_ || Clock::now() >= due) {
      for (const auto& job : batch.jobs) std::erase(queue_, job);
      return std::move(batch.jobs);
    }
    changed_.wait_until(lock, due);
  }
}

Batcher::Batch Batcher::first_batch() const {
  const Call& first = queue_.front()->call;
  if (first.rows == 0) return {{queue_.front()}, true};
  Jobs jobs;
  int64_t rows = 0;
  for (const auto& job : queue_) {
    if (job->call.rows == 0 || job->call.extents != first.extents) continue;
    rows += job->call.rows;
    if (rows <= model_.max_batch_size() || jobs.empty()) jobs.push_back(job);
    if (rows >= model_.max_batch_size()) break;
  }
  return {std::move(jobs), rows >= model_.max_batch_size()};
}

/// A batch that fails is halved, until each request that is at fault fails alone. Running it changed nothing.
void Batcher::answer(std::span<const std::shared_ptr<Job>> jobs) {
  const Clock::time_point start = Clock::now();
  std::vector<Arrays> outputs;
  try {
    std::vector<const Call*> calls;
    for (const auto& job : jobs) calls.push_back(&job->call);
    outputs = model_.run(calls);
  } catch (...) {
    if (jobs.size() == 1) return jobs[0]->outputs.set_exception(std::current_exception());
    answer(jobs.first(jobs.size() / 2));
    return answer(jobs.subspan(jobs.size() / 2));
  }
  metrics_.count_batch(jobs.size(), start);
  for (size_t i = 0; i < jobs.size(); ++i) jobs[i]->outputs.set_value(std::move(outputs[i]));
}

}  // namespace mind::serve
