// What the data loader needs to work ahead of its caller.
#include <unistd.h>

#include <future>

#include "mind/data_loader.h"
#include "tensor/access.h"
#include "tensor/thread_state.h"

namespace mind::detail {
namespace {

using Outcome = std::optional<std::vector<Tensor>>;

/// The child of a fork has no such thread, so it must neither wait for it nor destroy the future, which would join it.
class BackgroundWork {
 public:
  explicit BackgroundWork(std::shared_future<Outcome> future)
      : future_(std::make_unique<std::shared_future<Outcome>>(std::move(future))) {}
  BackgroundWork(const BackgroundWork&) = delete;
  BackgroundWork& operator=(const BackgroundWork&) = delete;
  ~BackgroundWork() {
    if (getpid() != process_) std::ignore = future_.release();
  }

  Outcome wait() const { return getpid() == process_ ? future_->get() : Outcome(); }

 private:
  const pid_t process_ = getpid();
  std::unique_ptr<std::shared_future<Outcome>> future_;
};

}  // namespace

std::function<Outcome()> in_background(std::function<std::vector<Tensor>()> work) {
  auto run = [work = std::move(work), context = shared_current_context(), modes = thread_state().modes]() -> Outcome {
    try {
      const Runtime::Scope scope = Access::enter(context);
      thread_state().modes = modes;
      exec::forbid_draws_on_this_thread();
      return work();
    } catch (...) {
      return {};
    }
  };
  try {
    auto started = std::make_shared<BackgroundWork>(std::async(std::launch::async, std::move(run)));
    return [started = std::move(started)] { return started->wait(); };
  } catch (const std::system_error&) {
    return [] { return Outcome(); };
  }
}

std::shared_ptr<const void> settled_value(const Tensor& tensor) {
  const UOp value = graph_of(tensor);
  const auto lock = lock_cells();
  const Cell& cell = cell_of(value);
  return cell.storage && !cell.storage->is_volatile() && !cell.tracked ? cell.storage : nullptr;
}

}  // namespace mind::detail
