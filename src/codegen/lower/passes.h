// The passes that carry out a kernel's transforms and leave only what renderers print. codegen.cpp has their order.
#pragma once

#include <functional>

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::codegen {

uop::UOp store_bools_as_bytes(const uop::UOp& kernel, const uop::Target& target);
/// A butterfly that is neither unrolled nor spread over lanes becomes a nest of loops of two.
uop::UOp serialize_trees(const uop::UOp& kernel, const uop::Target& target);
uop::UOp peel_loops(const uop::UOp& kernel, const uop::Target& target);
uop::UOp vectorize(const uop::UOp& kernel, const uop::Target& target);
/// Sharded and thread-bound axes become positions in the machine.
uop::UOp distribute(const uop::UOp& kernel, const uop::Target& target);
uop::UOp unroll(const uop::UOp& kernel, const uop::Target& target);
/// Stages become scratch, with the barriers and the pipelining that they need.
uop::UOp lower_stages(const uop::UOp& kernel, const uop::Target& target);
uop::UOp transpose_loads(const uop::UOp& kernel, const uop::Target& target);
uop::UOp hoist_bases(const uop::UOp& kernel, const uop::Target& target);
/// Starts the loads that a branch, or a store to the same memory, would otherwise hold back.
uop::UOp load_early(const uop::UOp& kernel, const uop::Target& target);
/// Threads whose runs of elements are whole take a branch without masks, in which their accesses can be joined.
uop::UOp separate_tails(const uop::UOp& kernel, const uop::Target& target);
/// Where threads compute scalars, joins their neighbouring accesses into wide ones.
uop::UOp coalesce(const uop::UOp& kernel, const uop::Target& target);
/// Where the target has instructions that convert 16-bit floats, uses them for all that is done with those.
uop::UOp convert_halves(const uop::UOp& kernel, const uop::Target& target);
/// Leaves primitive operations on operands of one width.
uop::UOp legalize(const uop::UOp& kernel, const uop::Target& target);
/// Without exact floats, compares and negates them by their bits, and makes up for multiply-adds that are not fused.
uop::UOp distrust_floats(const uop::UOp& kernel, const uop::Target& target);
/// Where there are only words, leaves no other memory than u32, and no other values than bools and those of 32 bits.
uop::UOp use_words(const uop::UOp& kernel, const uop::Target& target);
/// Where there are only words, memory has one type of element. So all its accesses become as narrow as the narrowest.
uop::UOp equalize_widths(const uop::UOp& kernel, const uop::Target& target);

/// The most shards that a CPU kernel is cut into.
inline constexpr int64_t most_cores = 1024;

// For the passes themselves.

/// The axes whose nodes differ from one iteration of `binder` to the next: its own, and those of the loops inside it
/// that carry such values.
uop::AxisSet varying_axes(const uop::UOp& binder);

/// One lane; a scalar stands for all.
uop::UOp extract(const uop::UOp& vector, int lane);
uop::UOps lanes_of(const uop::UOp& vector, int first, int count);
/// A vector, unless there is only one.
uop::UOp stack(const uop::UOps& scalars);

/// One of the narrow elements that a u32 holds, counted from its low end.
uop::UOp part_of_a_word(const uop::UOp& word, int part, DType dtype);

/// Joins `items`, a power of two of them, in the order of a Tree.
uop::UOps butterfly(const uop::UOp& combiner, std::vector<uop::UOps> items);

/// Replaces each Loop or Tree of this mode, inner ones first, and simplifies.
uop::UOp replace_binders(const uop::UOp& kernel, uop::Mode mode, const std::function<uop::UOp(const uop::UOp&)>& by);

}  // namespace mind::codegen
