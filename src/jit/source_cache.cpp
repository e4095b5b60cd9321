#include "jit/source_cache.h"

#include "jit/archive.h"
#include "jit/recent.h"
#include "mind/error.h"
#include "support/build.h"

namespace mind::exec {
namespace {

using codegen::Generated;
using GeneratedPointer = std::shared_ptr<const Generated>;

SharedRecent<Generated>& recent_sources() {
  static auto& sources = *new SharedRecent<Generated>(1024);
  return sources;
}

/// Bound by position, so that a new field cannot be left out of an entry unnoticed.
template <class Archive, class Code>
void transfer(Archive&& archive, Code& code) {
  auto& [name, text, parameters, shards, workgroup, scratch_bytes, shared_bytes, tile_maps, work] = code;
  archive(name, text, parameters, shards, workgroup, scratch_bytes, shared_bytes, tile_maps, work);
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
                                  const support::DiskCache& cache) {
  static const support::Build& build = *new support::Build(support::this_build());
  // The id is in the entry and not in its key, so that a program's next build replaces the entries of its last.
  const support::Digest key =
      support::digest(Writer()(std::string("source"), build.file, target, answers, kernel).bytes());
  if (GeneratedPointer code = recent_sources().find(key)) return code;

  const support::DiskCache disk = build.id.empty() ? support::DiskCache() : cache;
  GeneratedPointer code = read_generated(disk.read(key), build.id);
  if (!code) {
    code = std::make_shared<Generated>(generate(kernel, codegen::optimize_with(kernel, target, answers), target));
    Writer entry;
    transfer(entry, *code);
    disk.write(key, build.id + entry.bytes());
  }
  recent_sources().insert(key, code);
  return code;
}

void forget_sources() { recent_sources().clear(); }

}  // namespace mind::exec
