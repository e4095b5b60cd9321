#include "jit/kernel_cache.h"

#include <algorithm>
#include <exception>
#include <map>
#include <thread>
#include <unordered_map>

#include "device/registry.h"
#include "jit/archive.h"
#include "mind/error.h"
#include "support/disk_cache.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/fork_safe_mutex.h"
#include "support/format.h"

namespace mind::exec {

struct Miss {
  /// Among all the sources.
  size_t position;
  support::Digest key;
  device::Source source;
};

namespace {

using device::Backend;
using device::Source;
using std::filesystem::path;
using support::Digest;
using KernelPointer = std::shared_ptr<const device::Kernel>;

/// Kept apart by backend: two GPUs of one model share binaries, but not loaded kernels.
class LoadedKernels {
 public:
  /// Never destroyed, as the destructors of globals may still build kernels.
  static LoadedKernels& instance() {
    static LoadedKernels& loaded = *new LoadedKernels;
    return loaded;
  }

  KernelPointer find(const Backend& backend, const Digest& key) {
    const std::lock_guard lock(mutex_);
    const auto& kernels = by_backend_[&backend];
    const auto entry = kernels.find(key);
    return entry == kernels.end() ? nullptr : entry->second;
  }

  /// Of two threads that built the same kernel, the first wins.
  void add(const Backend& backend, const Digest& key, const KernelPointer& kernel) {
    const std::lock_guard lock(mutex_);
    by_backend_[&backend].try_emplace(key, kernel);
  }

 private:
  support::ForkSafeMutex mutex_;
  std::unordered_map<const Backend*, std::unordered_map<Digest, KernelPointer, support::DigestHash>> by_backend_;
};

Digest key_of(const std::string& identity, const Source& source) {
  return support::digest(support::text("{}\n{} {} {} {}\n{}", identity, source.name, source.scratch_bytes,
                                       source.workgroup[0], source.workgroup[1], support::digest(source.text).hex()));
}

/// Makes the folder if need be, and returns the file's path.
path write_source(const Backend& backend, const Source& source, const path& folder) {
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder, reported_by_the_write);
  const path file = folder / (source.name + "." + backend.extension());
  support::write_file(file, source.text);
  return file;
}

std::string keep_source(const Backend& backend, const Source& source) {
  try {
    return "its source is kept at " + write_source(backend, source, support::make_temporary_directory()).native();
  } catch (const Error& error) {
    return support::text("its source could not be kept ({})", error.what());
  }
}

/// The entry of a kernel that was compiled in a batch is this, and then the key of the batch's binary.
constexpr std::string_view in_a_batch = "in a batch: ";

bool load_from_disk(const Backend& backend, const Source& source, const Digest& key, const path& cache_dir) {
  try {
    std::optional<std::string> binary = support::read_cache_entry(cache_dir, key);
    if (binary && binary->starts_with(in_a_batch)) {
      Digest batch;
      Reader(std::string_view(*binary).substr(in_a_batch.size()))(batch.low, batch.high);
      binary = support::read_cache_entry(cache_dir, batch);
    }
    if (binary) LoadedKernels::instance().add(backend, key, backend.load(source, *binary));
    return binary.has_value();
  } catch (const Error&) {
    return false;  // If the entry isn't to blame, the fresh binary will fail too, and report it.
  }
}

void compile_alone(const Backend& backend, const Miss& miss, const path& cache_dir) {
  try {
    const std::string binary = backend.compile(miss.source);
    LoadedKernels::instance().add(backend, miss.key, backend.load(miss.source, binary));
    support::write_cache_entry(cache_dir, miss.key, binary);
  } catch (const CompileError& error) {
    support::fail<CompileError>("cannot compile kernel {}; {}\n{}", miss.source.name, keep_source(backend, miss.source),
                                error.what());
  }
}

/// False if it fails: only compiling each alone tells which kernel is to blame.
bool compile_together(const Backend& backend, const std::vector<Miss>& misses, const path& cache_dir) {
  std::vector<Source> sources;
  for (const Miss& miss : misses) sources.push_back(miss.source);
  try {
    const std::string binary = backend.compile_batch(sources);
    const Digest batch = support::digest(binary);
    support::write_cache_entry(cache_dir, batch, binary);
    for (const Miss& miss : misses) {
      LoadedKernels::instance().add(backend, miss.key, backend.load(miss.source, binary));
      support::write_cache_entry(cache_dir, miss.key,
                                 std::string(in_a_batch) + Writer()(batch.low, batch.high).bytes());
    }
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

/// The misses that wait, and the threads that compile them. Those are its own: they block for long, and would keep the
/// pool from launches. After a failure nothing new begins.
class KernelBuild::Queue {
 public:
  Queue(const Backend& backend, const path& cache_dir) : backend_(backend), cache_dir_(cache_dir) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  ~Queue() {
    const std::lock_guard lock(mutex_);
    waiting_.clear();
  }

  void push(Miss miss) {
    const std::lock_guard lock(mutex_);
    const size_t bytes = miss.source.text.size();
    waiting_bytes_ += bytes;
    waiting_.emplace(bytes, std::move(miss));
    // The caller keeps a core, and a lone miss.
    if (waiting_.size() < 2 || working_ + 1 >= cores_) return;
    try {
      threads_.emplace_back(&Queue::work, this);
      ++working_;
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
    }
  }

  /// Rethrows the failure of the earliest source.
  void finish() {
    work();
    threads_.clear();
    if (!failures_.empty()) std::rethrow_exception(failures_.begin()->second);
  }

 private:
  void work() {
    for (std::vector<Miss> batch; !(batch = take()).empty();) {
      if (batch.size() > 1 && compile_together(backend_, batch, cache_dir_)) continue;
      for (const Miss& miss : batch) {
        try {
          compile_alone(backend_, miss, cache_dir_);
        } catch (...) {
          const std::lock_guard lock(mutex_);
          failures_[miss.position] = std::current_exception();
          break;
        }
      }
    }
  }

  /// One core's share of what waits, largest first, so that batches shrink and the threads end together.
  /// A thread that gets none has stopped working.
  std::vector<Miss> take() {
    const std::lock_guard lock(mutex_);
    const size_t share = std::clamp(waiting_bytes_ / cores_, backend_.batch_bytes() / 8, backend_.batch_bytes());
    std::vector<Miss> batch;
    for (size_t taken = 0; failures_.empty() && !waiting_.empty() && (batch.empty() || taken < share);) {
      auto largest = waiting_.extract(waiting_.begin());
      taken += largest.key();
      waiting_bytes_ -= largest.key();
      batch.push_back(std::move(largest.mapped()));
    }
    working_ -= batch.empty() ? 1 : 0;
    return batch;
  }

  const Backend& backend_;
  const path& cache_dir_;
  const int cores_ = device::available_cores();
  std::mutex mutex_;
  std::multimap<size_t, Miss, std::greater<>> waiting_;  // by the length of the source
  size_t waiting_bytes_ = 0;
  int working_ = 0;
  std::map<size_t, std::exception_ptr> failures_;
  /// Last, so that they are joined first.
  std::vector<std::jthread> threads_;
};

KernelBuild::KernelBuild(const Backend& backend, CacheOptions options)
    : backend_(backend), options_(std::move(options)), identity_(backend.identity()) {}

KernelBuild::~KernelBuild() = default;

void KernelBuild::add(Source source) {
  const Digest key = keys_.emplace_back(key_of(identity_, source));
  if (!seen_.insert(key).second) return;
  if (!options_.dump_dir.empty()) write_source(backend_, source, options_.dump_dir);
  if (LoadedKernels::instance().find(backend_, key) || load_from_disk(backend_, source, key, options_.cache_dir))
    return;
  if (!queue_) queue_ = std::make_unique<Queue>(backend_, options_.cache_dir);
  queue_->push({keys_.size(), key, std::move(source)});
  ++misses_;
}

Built KernelBuild::finish() {
  if (queue_) queue_->finish();
  Built built{.kernels = {}, .compiled = misses_};
  for (const Digest& key : keys_) built.kernels.push_back(LoadedKernels::instance().find(backend_, key));
  return built;
}

Built build_kernels(const Backend& backend, std::span<const Source> sources, const CacheOptions& options) {
  KernelBuild build(backend, options);
  for (const Source& source : sources) build.add(source);
  return build.finish();
}

path default_cache_dir() {
  // The XDG specification says to ignore a relative path.
  const path cache_home = support::environment("XDG_CACHE_HOME").value_or("");
  if (cache_home.is_absolute()) return cache_home / "mind";
  if (const auto home = support::environment("HOME")) return path(*home) / ".cache" / "mind";
  return {};
}

}  // namespace mind::exec
