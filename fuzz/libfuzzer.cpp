// The entry points for libFuzzer. Usage: mind_fuzz --target=NAME [LIBFUZZER OPTION | CORPUS | INPUT]...
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target.h"

namespace {

fuzz::Target chosen;

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

// libFuzzer ignores an option that has two dashes.
int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const std::string_view option = *count > 1 ? (*arguments)[1] : "";
  chosen = fuzz::open_target(option.substr(option.find('=') + 1));
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::refusal(chosen, {reinterpret_cast<const char*>(data), size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::string input(reinterpret_cast<const char*>(data), size);
  if (chosen.mutate == nullptr || !chosen.mutate(input, seed) || input.size() > most) {
    return LLVMFuzzerMutate(data, size, most);
  }
  return input.copy(reinterpret_cast<char*>(data), most);
}

void* __real_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset);

/// Files are mapped, and AddressSanitizer would not see a read from the rest of the last page.
void* __wrap_mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  void* start = __real_mmap(address, size, protection, flags, file, offset);
  if (start != MAP_FAILED && file >= 0) {
    ASAN_POISON_MEMORY_REGION(static_cast<char*>(start) + size, -size % getpagesize());
  }
  return start;
}

}  // extern "C"
