#include "device/cpu/peak.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "device/cpu/hardware.h"
#include "device/cpu/scratch.h"
#include "device/cpu/thread_pool.h"
#include "mind/error.h"
#include "support/resources.h"

namespace mind::device::cpu {
namespace {

/// Enough independent sums to hide the latency of every unit, and few enough for 16 registers.
constexpr int chains = 12;
constexpr int64_t rounds = 1 << 18;

// In assembly, so that the figure depends on no compiler's options.
#define MIND_EACH_CHAIN(instruction) ".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr\n"
#if defined(__x86_64__)
#define MIND_REPEAT(before, instruction, after)                                                                    \
  asm volatile(before "1:\n" MIND_EACH_CHAIN(instruction) "dec %0\njnz 1b\n" after                                 \
               : "+r"(left)::"cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                 "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

/// Returns the operations of one instruction.
int repeat_multiply_adds(int vector_bytes, bool has_fma) {
  int64_t left = rounds;
  if (vector_bytes == 64) {  // NOLINT(bugprone-branch-clone): the check doesn't read assembly.
    MIND_REPEAT("vzeroall\n", "vfmadd231ps %%zmm14, %%zmm15, %%zmm\\i", "vzeroupper");
  } else if (has_fma) {
    MIND_REPEAT("vzeroall\n", "vfmadd231ps %%ymm14, %%ymm15, %%ymm\\i", "vzeroupper");
  } else {
    MIND_REPEAT(MIND_EACH_CHAIN("xorps %%xmm\\i, %%xmm\\i"), "addps %%xmm\\i, %%xmm\\i", "");
  }
  return vector_bytes == 64 ? 32 : has_fma ? 16 : 4;
}
#undef MIND_REPEAT
#else
int repeat_multiply_adds(int /*vector_bytes*/, bool /*has_fma*/) {
  int64_t left = rounds;
  asm volatile("movi v15.4s, 0\n1:\n" MIND_EACH_CHAIN("fmla v\\i\\().4s, v15.4s, v15.4s") "subs %0, %0, 1\nb.ne 1b"
               : "+r"(left)::"cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v15");
  return 8;
}
#endif
#undef MIND_EACH_CHAIN

/// The least of several times that the threads take to call `work` with each number below `threads`.
double least_seconds(int threads, const std::function<void(int)>& work) {
  using Work = const std::function<void(int, int)>;
  Work share = [&](int shard, int shards) {
    for (int part = shard; part < threads; part += shards) work(part);
  };
  const std::array slots{reinterpret_cast<uint64_t>(&share)};
  const auto entry = [](const void* given, int shard, int shards, void* /*scratch*/) {
    (*reinterpret_cast<Work*>(*static_cast<const uint64_t*>(given)))(shard, shards);
  };
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int attempt = 0; attempt < 8; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    run_shards(entry, 0, {slots, threads, threads});
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

double peak_flops(int threads) {
  const uop::Target target = host_target();
  const bool has_fma = (target.architecture + " ").find(" fma ") != std::string::npos;
  const int operations = repeat_multiply_adds(target.vector_bytes, has_fma);
  const double seconds = least_seconds(threads, [&](int) { repeat_multiply_adds(target.vector_bytes, has_fma); });
  return static_cast<double>(threads) * rounds * chains * operations / seconds;
}

/// Counts what is read and what is written.
double peak_bytes(int threads) try {
  const size_t part = std::min<uint64_t>(256 << 20, support::usable_memory_bytes() / 16) / threads / 2;
  Scratch memory;
  memory.reserve(2 * part * threads);
  char* const bytes = static_cast<char*>(memory.data());
  std::memset(bytes, 1, 2 * part * threads);
  const auto copy = [&](int i) { std::memcpy(bytes + 2 * part * i, bytes + 2 * part * i + part, part); };
  return static_cast<double>(2 * part * threads) / least_seconds(threads, copy);
} catch (const LimitError&) {
  return 0;
}

}  // namespace

Peak measure_peak(int threads) { return {.flops = peak_flops(threads), .bytes = peak_bytes(threads)}; }

}  // namespace mind::device::cpu
