#include <algorithm>
#include <ostream>

#include "tensor/access.h"
#include "tensor/thread_state.h"

namespace mind {

/// `Runtime::current` gives this twin of the user's object, which may have moved or died since.
struct Runtime::Scope::Entry {
  Runtime runtime;
};

Runtime::Scope::Scope(std::shared_ptr<exec::Context> context) : entry_(new Entry{Runtime(std::move(context))}) {
  auto& runtimes = detail::thread_state().runtimes;
  std::erase_if(runtimes, [](const std::weak_ptr<Runtime>& runtime) { return runtime.expired(); });
  runtimes.push_back(std::shared_ptr<Runtime>(entry_, &entry_->runtime));
}
Runtime::Scope::~Scope() = default;

Runtime::Runtime(std::shared_ptr<exec::Context> context) : context_(std::move(context)) {}
Runtime::Runtime(RuntimeConfig config)
    : context_(std::make_shared<exec::Context>(std::move(config))), scope_(enter()) {}
// NOLINTNEXTLINE(performance-move-constructor-init): one that was moved from still has counters to report
Runtime::Runtime(Runtime&& other) noexcept : context_(other.context_), scope_(std::move(other.scope_)) {}
Runtime::~Runtime() = default;

Runtime Runtime::detached(RuntimeConfig config) { return Runtime(std::make_shared<exec::Context>(std::move(config))); }
Runtime::Scope Runtime::enter() { return Scope(context_); }

Runtime& Runtime::current() {
  for (auto& runtimes = detail::thread_state().runtimes; !runtimes.empty(); runtimes.pop_back()) {
    if (const auto innermost = runtimes.back().lock()) return *innermost;
  }
  static Runtime& process_default = *new Runtime(detached({}));  // global tensors outlive every static
  return process_default;
}

bool Runtime::allows(std::string_view capability) const {
  return std::ranges::count(context_->config().allow, capability) > 0;
}

void Runtime::require(const std::string& capability) {
  if (!allows(capability)) throw CapabilityError("the program needs " + capability + ", which was not granted");
  if (context_->config().trace) context_->records().add_capability(capability);
}

Stats Runtime::stats() const { return context_->stats(); }
std::vector<KernelProfile> Runtime::profile() const { return context_->records().totals_by_name(); }

ProfileReport Runtime::profile_report() const {
  ProfileReport report = context_->records().report(context_->config().max_threads);
  report.bytes_in_use = stats().bytes_in_use;
  report.peak_bytes = stats().peak_bytes;
  return report;
}

ExecutionTrace Runtime::execution_trace() const { return context_->records().trace(); }
void Runtime::clear_records() { context_->records().clear(); }
void Runtime::cancel() noexcept { context_->cancel(); }
void Runtime::trim_memory() { context_->trim(); }
void Runtime::trim_disk_cache(size_t keep_mb) {
  context_->disk_cache().trim(std::min<uint64_t>(keep_mb, UINT64_MAX >> 20) << 20);
}

Device::Device(const char* name) : opened_(&exec::find_device(name != nullptr ? name : "")) {}
Device::Device(const std::string& name) : opened_(&exec::find_device(name)) {}
const std::string& Device::name() const { return opened_->name(); }
DType Device::widest_float() const { return detail::widest_float(*opened_); }
std::ostream& operator<<(std::ostream& stream, const Device& device) { return stream << device.name(); }

namespace detail {

ThreadState& thread_state() {
  // The destructor of a static may use tensors after this thread's own destructors have run. It then gets a new state.
  static thread_local ThreadState* state = nullptr;
  struct Owner {
    ~Owner() { delete std::exchange(state, nullptr); }
  };
  if (state == nullptr) {
    static thread_local const Owner owner;
    state = new ThreadState;
  }
  return *state;
}

const std::shared_ptr<exec::Context>& shared_current_context() { return Access::context(Runtime::current()); }

}  // namespace detail
}  // namespace mind
