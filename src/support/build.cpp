#include "support/build.h"

#include <link.h>

#include <algorithm>
#include <filesystem>
#include <span>

namespace mind::support {
namespace {

using Segment = ElfW(Phdr);

std::string build_id_in(const char* notes, const Segment& segment) {
  const size_t alignment = std::max<size_t>(segment.p_align, 4);
  const auto padded = [&](size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; };
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    const std::string_view owner(notes + at + sizeof note, note.n_namesz);
    const size_t contents = padded(at + sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && owner.starts_with("GNU")) return {notes + contents, note.n_descsz};
    at = padded(contents + note.n_descsz);
  }
  return {};
}

int describe_if_ours(dl_phdr_info* object, size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto holds_this_code = [&](const Segment& segment) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(&describe_if_ours) - object->dlpi_addr - segment.p_vaddr;
    return segment.p_type == PT_LOAD && offset < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_this_code)) return 0;
  Build& build = *static_cast<Build*>(result);
  build.file = object->dlpi_name;
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    build.id += build_id_in(reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment);
  }
  return 1;
}

}  // namespace

Build this_build() {
  Build build;
  dl_iterate_phdr(describe_if_ours, &build);
  std::error_code ignored;
  if (build.file.empty()) build.file = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return build;
}

}  // namespace mind::support
