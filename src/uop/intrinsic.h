// The instructions of matrix units and copy engines, which plain loads, stores and arithmetic cannot express.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>

#include "uop/type.h"

namespace mind::uop {

// Each is given with its operands. A `place` or a `barrier` is two sources: memory, and an address in it. A barrier is
// a u64 in workgroup memory; its phase ends when its count of arrivals and the bytes that it expects have all come.
// clang-format off
#define MIND_INTRINSICS(X)                                                                                            \
  /* Values. */                                                                                                       \
  X(address_of)          /* (place at 0): in bytes from the start of workgroup memory */                              \
  X(round_pair)          /* (low, high): two f32 as a word of 16-bit floats */                                        \
  X(widen_half)          /* (word): the f16 in its low half */                                                        \
  X(round_to_tf32)       /* (word) */                                                                                 \
  X(quick_exp2)          /* (x): to two units in the last place, without subnormals */                                \
  X(quick_log2)          /* (x): likewise */                                                                          \
  X(quick_reciprocal)    /* (x): likewise */                                                                          \
  X(greater_number)      /* (x, y): ignores a NaN */                                                                  \
  /* Effects. */                                                                                                      \
  X(init_barrier)        /* (barrier, arrivals) */                                                                    \
  X(arrive)              /* (barrier) */                                                                              \
  X(arrive_for_bytes)    /* (barrier, bytes): and has it expect them from `copy_tile` */                              \
  X(arrive_after_copies) /* (barrier): once this thread's `copy_async` have landed */                                 \
  X(await_phase)         /* (barrier, parity): until the phase of that parity is over; 1 is, at first */              \
  X(sync_subgroup)       /* () */                                                                                     \
  X(meet)                /* (number from 1, threads): until so many have come here, or to `pass_by` */                \
  X(pass_by)             /* (number, threads) */                                                                      \
  X(publish)             /* (): lets `multiply_group` and `copy_tile` see what was stored in workgroup memory */      \
  X(copy_async)          /* (place, source place, size, bytes): zeros make up the rest of the constant size */        \
  X(copy_tile)           /* (place, TileMap, barrier, coordinates...): zeros stand for what is outside the array */   \
  X(store_tile)          /* (TileMap, place, coordinates...): leaves out what is outside the array */                 \
  X(await_stores)        /* (): until this thread's `store_tile` have read their tiles */                             \
  X(load_fragments)      /* (4 registers, place): of four 8 x 8 matrices of halves, each thread naming one row */     \
  X(multiply_warp)       /* (4 sums, 4 registers of a, 2 of b): 16 x 8, over 32 bytes of K */                         \
  X(open_multiplies)     /* (registers...): before the first `multiply_group` that uses them */                       \
  X(multiply_group)      /* (n / 2 sums, a's descriptor or 4 registers, b's, adds): 64 x n, by four subgroups */      \
  X(commit_multiplies)   /* (): makes a batch of those that have begun */                                             \
  X(await_multiplies)    /* (batches that may go on, registers...) */                                                 \
  X(yield_registers)     /* (the number for each thread to keep) */                                                   \
  X(claim_registers)     /* (the number for each thread to have) */
// clang-format on

struct Intrinsic {
  enum Kind : uint8_t {
#define MIND_ENUMERATOR(name) name,
    MIND_INTRINSICS(MIND_ENUMERATOR)
#undef MIND_ENUMERATOR
  } kind;
  /// Of the elements that it rounds to, or multiplies. To a matrix unit, f32 is TF32.
  DType dtype = f32;
  /// Whether a factor's rows in memory run across K, and not along it. `load_fragments` heeds the first.
  bool a_across = false, b_across = false;
  /// Tells equal effects apart, which would otherwise be one node and happen once.
  int site = 0;
  auto fields() const { return std::tie(kind, dtype, a_across, b_across, site); }
};

std::string_view name_of(Intrinsic::Kind kind);

}  // namespace mind::uop
