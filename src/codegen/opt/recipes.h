// Recipes choose a kernel's transforms: for each family of devices, one for products and one for everything else.
#pragma once

#include "codegen/opt/transform.h"
#include "uop/target.h"

namespace mind::codegen {

void cpu_contraction(Transformer& transformer, const uop::Target& target);
/// False, and no change, unless the product is of that kind.
bool cpu_depthwise(Transformer& transformer, const uop::Target& target);
void cpu_loops(Transformer& transformer, const uop::Target& target);
void gpu_contraction(Transformer& transformer, const uop::Target& target);
void gpu_loops(Transformer& transformer, const uop::Target& target);

/// How many of the kernel's widest floats fill a vector.
int vector_lanes(const uop::UOp& kernel, const uop::Target& target);

/// A CPU does less work than this faster than it can hand it to another core.
inline constexpr double least_shard_work = 1 << 16;

/// Elements of 32 bits. Unrolling this many steps along memory uses each cache line at once, and lets loads that go
/// across memory be transposed in registers.
inline constexpr int64_t cache_line = 16;

constexpr int64_t divide_up(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

}  // namespace mind::codegen
