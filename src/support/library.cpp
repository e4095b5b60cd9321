#include "support/library.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <sstream>

#include <fcntl.h>
#include "mind/error.h"
#include "support/file.h"
#include "support/format.h"
#include "support/hash.h"

namespace mind::support {
namespace {

// Given a path that it has seen, dlopen returns the old library without a look at the file. So both ways of loading
// an image put its digest in the path.

/// A path that leads nowhere but spells the digest, with `./` for a one and `/` for a zero.
std::string detour(const Digest& name) {
  std::string path;
  for (const uint64_t word : {name.low, name.high}) {
    for (int bit = 0; bit < 64; ++bit) path += (word >> bit & 1) ? "./" : "/";
  }
  return path;
}

/// Works where temporary folders are read-only or `noexec`. Null on failure.
void* open_in_memory(std::string_view image) {
  const Descriptor file(memfd_create("mind-kernel", MFD_CLOEXEC));
  std::error_code error;
  // A debugger would take `self` to mean itself.
  const std::filesystem::path descriptors = std::filesystem::canonical("/proc/self/fd", error);
  if (error || !file.write_all(image)) return nullptr;
  // A debugger that attaches later opens the same path, and would wait for ever if a pipe had the number by then.
  constexpr int seldom_used = 900;
  const Descriptor high(fcntl(file.number(), F_DUPFD_CLOEXEC, seldom_used));
  const int number = std::max(high.number(), file.number());
  return dlopen(text("{}/{}{}", descriptors.native(), detour(digest(image)), number).c_str(), RTLD_NOW);
}

}  // namespace

Library::Library(void* handle) {
  if (handle == nullptr) throw DeviceError(dlerror());
  handle_.reset(handle, dlclose);
}

Library Library::open(const std::string& name) { return Library(dlopen(name.c_str(), RTLD_NOW)); }

Library Library::open_globally(const std::string& name) {
  return Library(dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL));
}

Library Library::load(std::string_view image) {
  if (void* handle = open_in_memory(image)) return Library(handle);
  const TemporaryDirectory folder;
  const std::filesystem::path path = folder.path() / digest(image).hex();
  write_file(path, image);
  return open(path);
}

void* Library::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) fail<DeviceError>("a loaded library has no function named {}", name);
  return address;
}

// dladdr gives the name by which the file was opened, which may be relative to a folder that is no longer current.
std::filesystem::path file_of_code(const void* address) {
  const auto sought = reinterpret_cast<uintptr_t>(address);
  std::istringstream mappings(read_file("/proc/self/maps").value_or(""));
  for (std::string line; std::getline(mappings, line);) {
    char* dash = nullptr;
    const bool inside =
        std::strtoull(line.c_str(), &dash, 16) <= sought && sought < std::strtoull(dash + 1, nullptr, 16);
    if (inside) return line.substr(std::min(line.find('/'), line.size()));
  }
  return {};
}

}  // namespace mind::support
