#include "device/cpu/hardware.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include "support/file.h"
#include "support/format.h"
#include "support/resources.h"

namespace mind::device::cpu {
namespace {

std::string read_core_property(const std::string& name) {
  return support::read_file("/sys/devices/system/cpu/cpu0/" + name).value_or("");
}

#if defined(__x86_64__)

struct Leaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  explicit Leaf(unsigned leaf, unsigned subleaf = 0) { __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx); }
};

/// The builtin also asks whether the operating system saves the registers, which cpuid alone doesn't say.
void describe_vector_unit(uop::Target& target) {
  __builtin_cpu_init();
  target.architecture = "x86-64";
  if (__builtin_cpu_supports("avx2")) {
    target.architecture += " avx2";
    target.vector_bytes = 32;
  }
  if (__builtin_cpu_supports("fma")) target.architecture += " fma";
  if (__builtin_cpu_supports("avx") && (Leaf(1).ecx & bit_F16C)) target.architecture += " f16c";
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    target.architecture += " avx512";
    target.vector_bytes = 64;
    target.vector_registers = 32;
  }
}

/// The model and the feature words, without those that differ from core to core.
std::string model_and_features() {
  const Leaf basic(1), extended(7), newer(7, 1), amd(0x80000001);
  return support::join(std::array{basic.eax, basic.ecx, basic.edx, extended.ebx, extended.ecx, extended.edx, newer.eax,
                                  newer.edx, amd.ecx, amd.edx},
                       " ");
}

#else

void describe_vector_unit(uop::Target& target) {
  target.architecture = "aarch64 neon fma";
  target.vector_registers = 32;
}

std::string model_and_features() {
  return support::text("{} {} {}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2),
                       read_core_property("regs/identification/midr_el1"));
}

#endif

/// Not positive if unknown.
int64_t cache_bytes(const std::string& folder, int configuration_name) {
  const int64_t kibibytes = std::strtoll(read_core_property("cache/" + folder + "/size").c_str(), nullptr, 10);
  return kibibytes > 0 ? kibibytes << 10 : sysconf(configuration_name);
}

}  // namespace

uop::Target host_target() {
  uop::Target target;
  describe_vector_unit(target);
  target.processors = support::usable_cores();
  if (const int64_t bytes = cache_bytes("index0", _SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.level1_bytes = bytes;
  if (const int64_t bytes = cache_bytes("index2", _SC_LEVEL2_CACHE_SIZE); bytes > 0) target.level2_bytes = bytes;
  return target;
}

std::string hardware_identity() { return host_target().architecture + " " + model_and_features(); }

}  // namespace mind::device::cpu
