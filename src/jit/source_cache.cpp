#include "jit/source_cache.h"

#include "jit/archive.h"
#include "jit/recent.h"
#include "mind/error.h"
#include "support/build.h"
#include "support/disk_cache.h"
#include "support/fork_safe_mutex.h"

namespace mind::exec {
namespace {

using codegen::Generated;
using GeneratedPointer = std::shared_ptr<const Generated>;

struct RecentSources {
  support::ForkSafeMutex mutex;
  Recent<support::Digest, GeneratedPointer, support::DigestHash> entries{4096};
};

/// Bound by position, so that a new field cannot be left out of an entry unnoticed.
template <class Archive, class Code>
void transfer(Archive&& archive, Code& code) {
  auto& [name, text, parameters, shards, workgroup, scratch_bytes, shared_bytes, tile_maps, flops, bytes] = code;
  archive(name, text, parameters, shards, workgroup, scratch_bytes, shared_bytes, tile_maps, flops, bytes);
}

GeneratedPointer read_generated(const std::optional<std::string>& entry, const std::string& build) {
  if (!entry || !entry->starts_with(build)) return nullptr;
  try {
    auto code = std::make_shared<Generated>();
    transfer(Reader(std::string_view(*entry).substr(build.size())), *code);
    return code;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

GeneratedPointer find_or_generate(const uop::UOp& kernel, const uop::Target& target, const codegen::Answers& answers,
                                  const std::filesystem::path& cache_dir) {
  static RecentSources& recent = *new RecentSources;
  static const support::Build& build = *new support::Build(support::this_build());
  // The id is in the entry and not in its key, so that a program's next build replaces the entries of its last.
  const support::Digest key =
      support::digest(Writer()(std::string("source"), build.file, target, answers, kernel).bytes());
  std::unique_lock lock(recent.mutex);
  if (GeneratedPointer code = recent.entries.find(key)) return code;
  lock.unlock();

  const std::filesystem::path folder = build.id.empty() ? "" : cache_dir;
  GeneratedPointer code = read_generated(support::read_cache_entry(folder, key), build.id);
  if (!code) {
    code = std::make_shared<Generated>(generate(kernel, codegen::optimize_with(kernel, target, answers), target));
    Writer entry;
    transfer(entry, *code);
    support::write_cache_entry(folder, key, build.id + entry.bytes());
  }
  lock.lock();
  recent.entries.insert(key, code);
  return code;
}

}  // namespace mind::exec
