#include "jit/kernel_cache.h"

#include <algorithm>
#include <exception>
#include <map>
#include <thread>

#include "device/registry.h"
#include "jit/archive.h"
#include "jit/recent.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/fork_safe_mutex.h"
#include "support/format.h"
#include "support/weak_map.h"

namespace mind::exec {

struct Miss {
  /// Among all the sources.
  size_t position;
  support::Digest key;
  device::Source source;
  std::shared_ptr<const device::Kernel>* loaded;
};

namespace {

using device::Backend;
using device::Source;
using std::filesystem::path;
using support::Digest;
using KernelPointer = std::shared_ptr<const device::Kernel>;

/// A short `timeout_ms` is meant for kernels. It should stop a compiler that hangs, and not one that works.
constexpr int64_t least_compile_ms = 2000;

/// Those that a plan holds, and the most recent others.
class LoadedKernels {
 public:
  /// Never destroyed, as the destructors of globals may still build kernels.
  static LoadedKernels& instance() {
    static LoadedKernels& loaded = *new LoadedKernels;
    return loaded;
  }

  KernelPointer find(const Backend& backend, const Digest& key) {
    std::unique_lock lock(mutex_);
    KernelPointer kernel = alive_.find(place_of(backend, key));
    lock.unlock();
    if (kernel) recent_.insert(place_of(backend, key), kernel);
    return kernel;
  }

  KernelPointer load(const Backend& backend, const Digest& key, const Source& source, const std::string& binary) {
    KernelPointer kernel = backend.load(source, binary);
    recent_.insert(place_of(backend, key), kernel);
    const std::lock_guard lock(mutex_);
    alive_.insert(place_of(backend, key), kernel);
    return kernel;
  }

  void forget() { recent_.clear(); }

 private:
  /// Two GPUs of one model share binaries, but not loaded kernels.
  static Digest place_of(const Backend& backend, const Digest& key) {
    return {key.low, key.high ^ reinterpret_cast<uintptr_t>(&backend)};
  }

  support::ForkSafeMutex mutex_;
  support::WeakMap<Digest, const device::Kernel, support::DigestHash> alive_;
  SharedRecent<device::Kernel> recent_{1024};
};

Digest key_of(const std::string& identity, const Source& source) {
  return support::digest(support::text("{}\n{} {} {} {}\n{}{}", identity, source.name, source.scratch_bytes,
                                       source.workgroup[0], source.workgroup[1], support::digest(source.text).hex(),
                                       source.debugged_file));
}

path file_of(const Backend& backend, const Source& source, const path& folder) {
  return folder / (source.name + "." + backend.extension());
}

/// Makes the folder if need be, and returns the file's path.
path write_source(const Backend& backend, const Source& source, const path& folder) {
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder, reported_by_the_write);
  path file = file_of(backend, source, folder);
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

/// Writes the source to the dump folder, or takes the one that is there.
void exchange_with_dump(const Backend& backend, Source& source, const BuildOptions& options) {
  const path file = file_of(backend, source, options.dump_dir);
  if (std::optional<std::string> edited = options.use_dump ? support::read_file(file) : std::nullopt) {
    source.text = *std::move(edited);
  } else {
    write_source(backend, source, options.dump_dir);
  }
  if (options.debug_info) source.debugged_file = std::filesystem::absolute(file);
}

/// The entry of a kernel that was compiled in a batch is this, and then the key of the batch's binary.
constexpr std::string_view in_a_batch = "in a batch: ";

KernelPointer load_from_disk(const Backend& backend, const Source& source, const Digest& key,
                             const support::DiskCache& cache) {
  try {
    std::optional<std::string> binary = cache.read(key);
    if (binary && binary->starts_with(in_a_batch)) {
      Digest batch;
      Reader(std::string_view(*binary).substr(in_a_batch.size()))(batch.low, batch.high);
      binary = cache.read(batch);
    }
    return binary ? LoadedKernels::instance().load(backend, key, source, *binary) : nullptr;
  } catch (const Error&) {
    return nullptr;  // If the entry isn't to blame, the fresh binary will fail too, and report it.
  }
}

/// Throws if the build has been cancelled.
support::Stop stop_for_a_compiler(const BuildOptions& options) {
  const support::Stop stop = options.stop.restarted(least_compile_ms);
  stop.check("a compilation");
  return stop;
}

void compile_alone(const Backend& backend, const Miss& miss, const BuildOptions& options) {
  try {
    const std::string binary = backend.compile_until(miss.source, stop_for_a_compiler(options));
    *miss.loaded = LoadedKernels::instance().load(backend, miss.key, miss.source, binary);
    options.cache.write(miss.key, binary);
  } catch (const CompileError& error) {
    support::fail<CompileError>("cannot compile kernel {}; {}\n{}", miss.source.name, keep_source(backend, miss.source),
                                error.what());
  }
}

/// False if it fails: only compiling each alone tells which kernel is to blame.
bool compile_together(const Backend& backend, const std::vector<Miss>& misses, const BuildOptions& options) {
  try {
    std::vector<Source> sources;
    for (const Miss& miss : misses) sources.push_back(miss.source);
    const std::string binary = backend.compile_batch(sources, stop_for_a_compiler(options));
    const Digest batch = support::digest(binary);
    options.cache.write(batch, binary);
    for (const Miss& miss : misses) {
      *miss.loaded = LoadedKernels::instance().load(backend, miss.key, miss.source, binary);
      options.cache.write(miss.key, std::string(in_a_batch) + Writer()(batch.low, batch.high).bytes());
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
  Queue(const Backend& backend, const BuildOptions& options) : backend_(backend), options_(options) {}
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
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void work() noexcept {
    size_t position = 0;
    try {
      for (std::vector<Miss> batch; !(batch = take()).empty();) {
        if (batch.size() > 1 && compile_together(backend_, batch, options_)) continue;
        for (const Miss& miss : batch) {
          position = miss.position;
          compile_alone(backend_, miss, options_);
        }
      }
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_ || position < failed_position_) failure_ = std::current_exception(), failed_position_ = position;
    }
  }

  /// One core's share of what waits, largest first, so that batches shrink and the threads end together.
  /// A thread that gets none has stopped working.
  std::vector<Miss> take() {
    const std::lock_guard lock(mutex_);
    const size_t share = std::clamp(waiting_bytes_ / cores_, batch_bytes_ / 8, batch_bytes_);
    std::vector<Miss> batch;
    for (size_t taken = 0; !failure_ && !waiting_.empty() && (batch.empty() || taken < share);) {
      auto largest = waiting_.extract(waiting_.begin());
      taken += largest.key();
      waiting_bytes_ -= largest.key();
      batch.push_back(std::move(largest.mapped()));
    }
    working_ -= batch.empty() ? 1 : 0;
    return batch;
  }

  const Backend& backend_;
  const BuildOptions& options_;
  const int cores_ = std::min(device::available_cores(), options_.threads);
  /// A deadline, an edit and a debugger's file each concern one kernel.
  const size_t batch_bytes_ =
      options_.stop.has_deadline() || options_.use_dump || options_.debug_info ? 0 : backend_.batch_bytes();
  std::mutex mutex_;
  std::multimap<size_t, Miss, std::greater<>> waiting_;  // by the length of the source
  size_t waiting_bytes_ = 0;
  int working_ = 0;
  std::exception_ptr failure_;
  size_t failed_position_ = 0;
  /// Last, so that they are joined first.
  std::vector<std::jthread> threads_;
};

KernelBuild::KernelBuild(const Backend& backend, BuildOptions options)
    : backend_(backend), options_(std::move(options)), identity_(backend.identity()) {}

KernelBuild::~KernelBuild() = default;

void KernelBuild::add(Source source) {
  if (!options_.dump_dir.empty()) exchange_with_dump(backend_, source, options_);
  const Digest key = keys_.emplace_back(key_of(identity_, source));
  const auto [entry, fresh] = kernels_.try_emplace(key);
  if (!fresh) return;
  KernelPointer& kernel = entry->second;
  kernel = LoadedKernels::instance().find(backend_, key);
  if (!kernel) kernel = load_from_disk(backend_, source, key, options_.cache);
  if (kernel) return;
  if (!queue_) queue_ = std::make_unique<Queue>(backend_, options_);
  queue_->push({keys_.size(), key, std::move(source), &kernel});
  ++misses_;
}

Built KernelBuild::finish() {
  if (queue_) queue_->finish();
  Built built{.kernels = {}, .compiled = misses_};
  for (const Digest& key : keys_) built.kernels.push_back(kernels_.at(key));
  return built;
}

Built build_kernels(const Backend& backend, std::span<const Source> sources, const BuildOptions& options) {
  KernelBuild build(backend, options);
  for (const Source& source : sources) build.add(source);
  return build.finish();
}

void forget_kernels() { LoadedKernels::instance().forget(); }

path default_cache_dir() {
  // The XDG specification says to ignore a relative path.
  const path cache_home = support::environment("XDG_CACHE_HOME").value_or("");
  if (cache_home.is_absolute()) return cache_home / "mind";
  if (const auto home = support::environment("HOME")) return path(*home) / ".cache" / "mind";
  return {};
}

}  // namespace mind::exec
