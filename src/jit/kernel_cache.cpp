#include "jit/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "device/registry.h"
#include "mind/error.h"
#include "support/disk_cache.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/fork_safe_mutex.h"
#include "support/format.h"
#include "support/hash.h"

namespace mind::exec {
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

bool load_from_disk(const Backend& backend, const Source& source, const Digest& key, const path& cache_dir) {
  const std::optional<std::string> binary = support::read_cache_entry(cache_dir, key);
  if (!binary) return false;
  try {
    LoadedKernels::instance().add(backend, key, backend.load(source, *binary));
    return true;
  } catch (const Error&) {
    return false;  // If the entry isn't to blame, the fresh binary will fail too, and report it.
  }
}

void compile(const Backend& backend, const Source& source, const Digest& key, const path& cache_dir) {
  try {
    const std::string binary = backend.compile(source);
    LoadedKernels::instance().add(backend, key, backend.load(source, binary));
    support::write_cache_entry(cache_dir, key, binary);
  } catch (const CompileError& error) {
    support::fail<CompileError>("cannot compile kernel {}; {}\n{}", source.name, keep_source(backend, source),
                                error.what());
  }
}

/// Begins no task once one has failed, and rethrows the failure with the least index.
/// The threads are its own: these tasks block for long, and would keep the pool from launches.
void run_in_parallel(size_t count, const std::function<void(size_t)>& task) {
  if (count == 0) return;
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        failures[index] = std::current_exception();
        next = count;
      }
    }
  };
  std::vector<std::jthread> others;
  try {
    const size_t threads = std::min<size_t>(count, device::available_cores());
    while (others.size() + 1 < threads) others.emplace_back(work);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  work();
  others.clear();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace

Built build_kernels(const Backend& backend, std::span<const Source> sources, const CacheOptions& options) {
  LoadedKernels& loaded = LoadedKernels::instance();
  const std::string identity = backend.identity();
  std::vector<Digest> keys;
  std::unordered_set<Digest, support::DigestHash> seen;
  std::vector<size_t> misses;
  for (const Source& source : sources) {
    const Digest key = keys.emplace_back(key_of(identity, source));
    if (!seen.insert(key).second) continue;
    if (!options.dump_dir.empty()) write_source(backend, source, options.dump_dir);
    if (loaded.find(backend, key) || load_from_disk(backend, source, key, options.cache_dir)) continue;
    misses.push_back(keys.size() - 1);
  }

  run_in_parallel(misses.size(),
                  [&](size_t miss) { compile(backend, sources[misses[miss]], keys[misses[miss]], options.cache_dir); });

  Built built{.kernels = {}, .compiled = misses.size()};
  for (const Digest& key : keys) built.kernels.push_back(loaded.find(backend, key));
  return built;
}

path default_cache_dir() {
  // The XDG specification says to ignore a relative path.
  const path cache_home = support::environment("XDG_CACHE_HOME").value_or("");
  if (cache_home.is_absolute()) return cache_home / "mind";
  if (const auto home = support::environment("HOME")) return path(*home) / ".cache" / "mind";
  return {};
}

}  // namespace mind::exec
