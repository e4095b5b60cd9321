// Works from the outputs back to the inputs. On reaching a node it knows every read of it: by which kernel, at which
// indices, how often. It either pushes those reads through to the node's sources, or stores the node and starts anew.
#include "schedule/fuse.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <ranges>

#include "schedule/cost.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// Operands of all of a kernel's nodes. It bounds compile time, recursion in `emit`, and a launch's arguments.
constexpr size_t most_operands = 400;
constexpr int most_reductions = 8;
constexpr size_t most_copies = 16;
/// Each element of a Concat tests every part, and of a fused one the parts of its parts too.
constexpr size_t widest_fused_concat = 8;
constexpr double most_passes_over_a_row = 3;
constexpr double tiny = 1024;
/// How many times wider than a reduction is long its result may be broadcast within one kernel.
constexpr double widest_broadcast = 16;
/// Each operand of a product is evaluated about once for every tile of this extent on the other side.
constexpr double repacking_tile = 256;
/// A kernel sweeps if it has so many reductions' results that its time goes into reading their terms. It can afford to
/// compute again, in each team, a few vectors that they share and that take little work.
constexpr double fewest_swept_rows = 64, most_shared_vectors = 4, most_shared_work = 16;
/// The few threads around a matrix unit leave it idle while they run an epilogue. One with more work than this for each
/// of so many elements is quicker in a kernel of its own.
constexpr double heavy_epilogue = 24, fewest_elements_apart = 1 << 20;
/// Here a reduction's counter only has to differ from the kernel's loops, and so does a gathered index.
constexpr int inner_axis = AxisSet().size() - 1;

struct Read {
  size_t kernel;
  Element element;
  double evaluations;
  /// Whether no slice, window, padding or gather lies between the kernel's loops and here.
  bool whole = true;
  /// The last Gather on the way, if any. Two of them read different elements, whatever stands for their indices here.
  const Node* gather = nullptr;

  bool repeats(const Read& other) const { return element == other.element && gather == other.gather; }
};

AxisSet axes_of(const Element& element) {
  AxisSet axes;
  for (const UOp& index : element.indices) axes |= index.axes();
  return axes;
}

struct Draft {
  Cluster cluster;
  Element own;  // the one that its loops select
  /// It runs at this place in the graph's order, and something reads its results at the deadline.
  size_t position, deadline;
  size_t merged_into;
  size_t operands = 0;
  /// What it writes, and what it would read if nothing more were fused. Kept only where buffers are limited.
  UOpSet arrays = {};
  /// For each iteration of its loops.
  double work = 0;
  int reductions = 0;
  /// The length of its reductions, if it sweeps.
  double sweep = 0;
  bool contracts = false;
  bool closed = false;

  AxisSet all() const { return axes_of(own); }
};

AxisSet axes_of(const Read& read) { return axes_of(read.element); }

bool costs_nothing(const UOp& node) {
  return (data_sources(node).empty() && !node.is(Op::Input)) || node.dtype() == index_type;
}

/// These have loops of their own, which nothing else can share.
bool is_closed(const UOp& node) {
  return node.is(Op::Scan) || node.is(Op::Scatter) || node.is(Op::Foreign) || node.is(Op::Attend);
}

/// Its source takes less memory, and one instruction converts it.
bool widens(const UOp& node) {
  return node.is(Op::Cast) && node.dtype() == f32 && (node[0].dtype() == f16 || node[0].dtype() == bf16);
}

/// The nodes whose kernels write `values`, unless those are empty.
UOps holders_of(const UOps& values) {
  UOps holders;
  for (const UOp& value : values) {
    const UOp& holder = holder_of(value);
    if (!equals(elements_of(holder), 0)) holders.push_back(holder.is(Op::Get) ? holder[0] : holder);
  }
  return holders;
}

/// The sources that must be in memory before anything of the node runs.
UOps prerequisites(const UOp& node) {
  if (node.is(Op::Cond)) return {node[0]};
  if (node.is(Op::Await)) return {node.sources().begin() + 1, node.sources().end()};
  UOps arrays;
  for (size_t i = 0; node.is(Op::Foreign) && i < data_sources(node).size(); ++i) {
    if (node.as<Routine>().passing[i] != Routine::Passing::value) arrays.push_back(node[i + 1]);
  }
  return arrays;
}

/// The results of a reduction or a scan are stored together.
const UOp& array_holder(const UOp& node) { return node.is(Op::Get) && !node[0].is(Op::Foreign) ? node[0] : node; }

size_t count_buffers(const UOpSet& arrays) {
  size_t count = 0;
  for (const UOp& node : arrays) count += node.dtype() == void_type ? data_sources(node).size() : 1;
  return count;
}

class Fuser {
 public:
  Fuser(UOps holders, const Layouts& layouts, const Target& target)
      : layouts_(layouts),
        target_(target),
        most_buffers_(target.most_buffers),
        order_(data_order(holders)),
        guards_(order_, holders) {
    for (const UOp& node : order_) {
      for (const UOp& holder : holders_of(prerequisites(node))) pinned_.insert(holders.emplace_back(holder));
    }
    outputs_.insert(holders.begin(), holders.end());
    estimates_ = estimate(order_, holders);
  }

  std::vector<Cluster> run() {
    for (size_t position = order_.size(); position-- > 0;) visit(order_[position], position);
    std::vector<Cluster> clusters;
    for (size_t kernel = drafts_.size(); kernel-- > 0;) {
      if (drafts_[kernel].merged_into == kernel) clusters.push_back(std::move(drafts_[kernel].cluster));
    }
    return clusters;
  }

 private:
  void visit(const UOp& node, size_t position) {
    std::vector<Read> reads = std::move(reads_[node]);
    reads_.erase(node);
    if (costs_nothing(node) && !outputs_.contains(node)) return;
    merge_readers(node, reads);
    if (node.is(Op::Input)) return;
    const char* const reason = reason_to_keep(node, reads);
    const bool kept = reason != nullptr;
    if (kept) reads = {keep(node, reads, position, reason)};
    for (const Read& read : reads) {
      push_through(node, read);
      drafts_[read.kernel].arrays = arrays_after(node, read, kept);
    }
  }

  size_t resolve(size_t kernel) const {
    while (drafts_[kernel].merged_into != kernel) kernel = drafts_[kernel].merged_into;
    return kernel;
  }

  /// Kernels that walk the same value in step become one, as an optimiser's updates do. Leaves distinct reads.
  void merge_readers(const UOp& node, std::vector<Read>& reads) {
    std::optional<size_t> first;
    for (const Read& read : reads) {
      const size_t kernel = resolve(read.kernel);
      if (node.shape() != drafts_[kernel].cluster.shape || read.element != drafts_[kernel].own) continue;
      if (node.is(Op::Input) && node.rank() == 0) continue;
      first = first ? merge(std::min(*first, kernel), std::max(*first, kernel)).value_or(kernel) : kernel;
    }
    for (Read& read : reads) read.kernel = resolve(read.kernel);
    std::ranges::sort(reads, {}, &Read::kernel);
    std::vector<Read> distinct;
    for (const Read& read : reads) {
      const auto same_kernel = std::ranges::equal_range(distinct, read.kernel, {}, &Read::kernel);
      if (std::ranges::none_of(same_kernel, [&](const Read& seen) { return read.repeats(seen); })) {
        distinct.push_back(read);
      }
    }
    reads = std::move(distinct);
  }

  /// Delays one kernel to run as part of a later one. Drafts are made last first, so the later has the lower number.
  std::optional<size_t> merge(size_t later_kernel, size_t earlier_kernel) {
    if (later_kernel == earlier_kernel) return later_kernel;
    Draft &later = drafts_[later_kernel], &earlier = drafts_[earlier_kernel];
    const auto is_simple = [](const Draft& draft) {
      return !draft.closed && !draft.contracts && draft.reductions == 0;
    };
    if (earlier.deadline <= later.position || !is_simple(earlier) || !is_simple(later) ||
        earlier.cluster.guard != later.cluster.guard || earlier.operands + later.operands > most_operands / 2) {
      return std::nullopt;
    }
    UOpSet arrays = later.arrays;
    arrays.insert(earlier.arrays.begin(), earlier.arrays.end());
    if (count_buffers(arrays) > most_buffers_ / 2) return std::nullopt;
    later.arrays = std::move(arrays);
    std::ranges::move(earlier.cluster.stored, std::back_inserter(later.cluster.stored));
    later.operands += earlier.operands;
    later.work += earlier.work;
    later.deadline = std::min(later.deadline, earlier.deadline);
    return earlier.merged_into = later_kernel;
  }

  /// Whether the read takes each element exactly once as some of the kernel's own loops run.
  bool is_one_to_one(const UOp& node, const Read& read) const {
    const Draft& draft = drafts_[read.kernel];
    const AxisSet axes = axes_of(read);
    if (!read.whole || draft.closed || (axes & ~draft.all()).any()) return false;
    UOps extents;
    for (size_t axis = 0; axis < draft.cluster.shape.size(); ++axis) {
      if (axes[axis]) extents.push_back(draft.cluster.shape[axis]);
    }
    return product_of(extents) == elements_of(node);
  }

  /// The cut is where the product has just been rounded, and so takes little memory.
  bool is_better_apart(const UOp& product, const UOp& node, const Draft& draft) const {
    return product.as<Precision>().on_matrix_unit && is_small_float(node.dtype()) && draft.work > heavy_epilogue &&
           estimates_.at(node).work <= heavy_epilogue && size_estimate(node) >= fewest_elements_apart;
  }

  /// Whether the kernel can run `anchor`, a Reduce or a Contract, for this read without repeating any of its work.
  bool has_room_for(const UOp& anchor, const UOp& node, const Read& read) const {
    const Draft& draft = drafts_[read.kernel];
    if (draft.contracts || !is_one_to_one(node, read)) return false;
    const AxisSet axes = axes_of(read);
    if (anchor.is(Op::Contract)) {
      if (is_better_apart(anchor, node, draft)) return false;
      size_t mentions = 0;  // a loop that moves two indices at once cannot be tiled
      for (const UOp& index : read.element.indices) mentions += index.axes().count();
      return draft.reductions == 0 && axes == draft.all() && (node != anchor || mentions == axes.count());
    }
    if (draft.reductions > 0) return draft.reductions < most_reductions && axes == draft.cluster.rows;
    const double columns = static_cast<double>(product_of(draft.cluster.shape).bounds().max) / size_estimate(node);
    return columns <= widest_broadcast * static_cast<double>(anchor[1].shape().back().bounds().max);
  }

  /// The kernel's `arrays` once it computes the node, and perhaps keeps it.
  UOpSet arrays_after(const UOp& node, const Read& read, bool kept) const {
    if (most_buffers_ == 0) return {};
    UOpSet arrays = drafts_[read.kernel].arrays;
    arrays.erase(node);
    if (kept) arrays.insert(node);
    for (const UOp& source : data_sources(node)) {
      if (!costs_nothing(source) || outputs_.contains(source)) arrays.insert(array_holder(source));
    }
    return arrays;
  }

  bool is_full(const UOp& node, const Read& read, bool kept) const {
    return drafts_[read.kernel].operands + data_sources(node).size() > most_operands ||
           count_buffers(arrays_after(node, read, kept)) > most_buffers_;
  }

  /// Whether the node is part of what a sweeping kernel's rows share, as the norm of a vector is in its product with a
  /// matrix. Repeating that takes less time than a launch.
  bool is_shared_in_a_sweep(const UOp& node, const Read& read) const {
    const Draft& draft = drafts_[read.kernel];
    const Estimate& estimate = estimates_.at(node);
    if (!estimate.anchor) {
      return size_estimate(node) <= most_shared_vectors * draft.sweep && estimate.work <= most_shared_work;
    }
    const UOp& anchor = estimate.anchor;
    return anchor.is(Op::Reduce) && size_estimate(anchor) <= most_shared_vectors &&
           draft.reductions < most_reductions &&
           static_cast<double>(anchor[1].shape().back().bounds().max) <= draft.sweep && draft.sweep > 0 &&
           (axes_of(read) & ~draft.cluster.rows).none();
  }

  /// Null if the node is to be computed where it is read.
  const char* reason_to_keep(const UOp& node, const std::vector<Read>& reads) const {
    if (pinned_.contains(node)) return "a branch, a user's kernel or the operation itself needs it in memory";
    if (outputs_.contains(node)) return "it is a result of the computation";
    if (layouts_.is_demanded(node)) return "its readers need it in a layout of its own";
    if (node.is(Op::Get)) return nullptr;
    if (is_closed(node)) return "its loops are of a kind that nothing else can share";
    if (node.is(Op::Concat) && node.sources().size() > widest_fused_concat) return "it joins too many parts";
    if (std::ranges::any_of(reads, [&](const Read& read) { return is_full(node, read, false); })) {
      return "its reader has as many operands as a kernel may have";
    }
    if (is_view(node.op()) || node.is(Op::Await) || reads.empty()) return nullptr;
    const auto is_needed = [&](const Read& read) {
      return implies(drafts_[read.kernel].cluster.guard, guards_.of(node));
    };
    if (!std::ranges::all_of(reads, is_needed)) return "it belongs to a branch, and its reader does not";
    if (target_.converts_halves && widens(node)) return nullptr;
    if (std::ranges::all_of(reads, [&](const Read& read) { return is_shared_in_a_sweep(node, read); })) return nullptr;
    const UOp& anchor = estimates_.at(node).anchor;
    if (!anchor) return reason_not_to_repeat(node, reads);
    if (reads.size() > 1) return "it comes of a product or a reduction, and is read in several places";
    if (has_room_for(anchor, node, reads[0])) return nullptr;
    return "it comes of a product or a reduction, for which its reader's loops have no room";
  }

  const char* reason_not_to_repeat(const UOp& node, const std::vector<Read>& reads) const {
    double evaluations = 0;
    size_t kernels = 0;
    for (size_t i = 0; i < reads.size(); ++i) {
      evaluations += is_hoisted(node, reads[i]) ? size_estimate(node) : reads[i].evaluations;
      kernels += i == 0 || reads[i].kernel != reads[i - 1].kernel ? 1 : 0;
    }
    // A table that is searched: each probe would get a copy of its code, and tables of tables multiply the copies.
    if (std::ranges::count_if(reads, &Read::gather) > 2 && evaluations >= size_estimate(node)) {
      return "it is a table that several gathers search";
    }
    // Keeping it would cut the kernel in two, and send to memory a row that is now read from cache.
    const bool within_a_row = kernels == 1 && drafts_[reads[0].kernel].reductions > 0;
    if (within_a_row && evaluations <= most_passes_over_a_row * size_estimate(node)) return nullptr;
    const bool is_cheap = reads.size() <= most_copies * kernels &&
                          cheaper_to_recompute(node, estimates_.at(node), evaluations, kernels, target_);
    return is_cheap ? nullptr : "computing it for each read would cost more";
  }

  /// Whether the loops that the read doesn't depend on are inner ones, so that its value moves out of them.
  bool is_hoisted(const UOp& node, const Read& read) const {
    const Draft& draft = drafts_[read.kernel];
    if (!is_one_to_one(node, read)) return false;
    const AxisSet axes = axes_of(read), inner = draft.all() & ~axes;
    if (draft.reductions > 0) return inner.none() || axes.none() || axes == draft.cluster.rows;
    if (!layouts_.is_row_major(draft.cluster.stored[0].node)) return inner.none() || axes.none();
    size_t first_inner = 0;
    while (first_inner < draft.cluster.shape.size() && !inner[first_inner]) ++first_inner;
    return (axes >> first_inner).none();
  }

  /// Whether the first kernel to read the node can write it too, as one more output.
  bool can_host(const UOp& node, const std::vector<Read>& reads) const {
    const Read& read = reads.back();
    const Draft& draft = drafts_[read.kernel];
    if (pinned_.contains(node) || layouts_.is_demanded(node) || draft.cluster.guard != guards_.of(node)) return false;
    if (is_closed(node) || is_full(node, read, true) || !is_one_to_one(node, read)) return false;
    if (reads.size() > 1 && reads[reads.size() - 2].kernel == read.kernel) return false;
    if (const UOp& anchor = estimates_.at(node).anchor) {
      return has_room_for(anchor, node, read) &&
             (anchor == node || axes_of(read) == draft.all() || target_.has_workgroups());
    }
    return axes_of(read) == draft.all() || (draft.reductions > 0 && axes_of(read) == draft.cluster.rows);
  }

  /// Gives the node a place in memory, and returns the one read that computes it.
  Read keep(const UOp& node, const std::vector<Read>& reads, size_t position, const char* reason) {
    const bool hosted = !reads.empty() && can_host(node, reads);
    if (!hosted) {
      drafts_.push_back({.cluster = {node.shape(), {}, {}, guards_.of(node)},
                         .own = loop_element(node.shape()),
                         .position = position,
                         .deadline = pinned_.contains(node) ? position : std::numeric_limits<size_t>::max(),
                         .merged_into = drafts_.size(),
                         .closed = is_closed(node)});
    }
    Read writer = hosted ? reads.back() : Read{drafts_.size() - 1, drafts_.back().own, size_estimate(node)};
    Draft& draft = drafts_[writer.kernel];
    draft.cluster.stored.push_back({node, writer.element, reason});
    draft.operands += 1;
    if (hosted && draft.reductions == 0 && axes_of(writer) != draft.all() && !node.is(Op::Reduce)) {
      // It is stored once for each row, whether or not its reduction finds room here.
      draft.cluster.rows = axes_of(writer);
      ++draft.reductions;
    }
    draft.arrays = arrays_after(node, writer, true);
    for (const Read& read : reads) {
      if (read.kernel != writer.kernel) draft.deadline = std::min(draft.deadline, drafts_[read.kernel].position);
    }
    if (!hosted && size_estimate(node) <= tiny && !estimates_.at(node).anchor) {
      writer.kernel = share_a_launch(writer.kernel);
    }
    return writer;
  }

  /// A tiny kernel costs little but its launch, so it joins the last one of its shape, related or not.
  size_t share_a_launch(size_t kernel) {
    const auto [last, first] = last_tiny_.try_emplace(tuple(drafts_[kernel].cluster.shape), kernel);
    return last->second = first ? kernel : merge(resolve(last->second), kernel).value_or(kernel);
  }

  void push_through(const UOp& node, const Read& read) {
    Draft& draft = drafts_[read.kernel];
    if (node.is(Op::Reduce)) {
      draft.cluster.rows |= axes_of(read);
      ++draft.reductions;
      if (target_.has_matrix_unit() && size_estimate(node) >= fewest_swept_rows) {
        draft.sweep = std::max(draft.sweep, static_cast<double>(node[1].shape().back().bounds().max));
      }
    }
    if (axes_of(read) == draft.all()) draft.work += work_of(node.op());
    draft.contracts |= node.is(Op::Contract);
    if (node.is(Op::Foreign)) return;
    const std::span<const UOp> sources = node.is(Op::Await) ? data_sources(node).first(1) : data_sources(node);
    for (size_t source = 0; source < sources.size(); ++source) {
      draft.operands += sources[source].is(Op::Const) ? 0 : 1;
      if (!costs_nothing(sources[source])) reads_[sources[source]].push_back(source_read(node, read, source));
    }
  }

  static Read source_read(const UOp& node, Read read, size_t source) {
    const UOp& operand = data_sources(node)[source];
    const auto inner = [&](size_t axis) { return range({inner_axis}, operand.shape()[axis]); };
    switch (node.op()) {
      case Op::Reduce:
        return {read.kernel, appended(read.element, inner(node.rank())), size_estimate(operand), read.whole};
      case Op::Contract: {
        const auto [a, b] = operand_elements(read.element, inner(node.rank() - 1 - source));
        const auto other_side = static_cast<double>(node.shape()[node.rank() - 1 - source].bounds().max);
        return {read.kernel, source == 0 ? a : b, size_estimate(operand) * std::ceil(other_side / repacking_tile)};
      }
      case Op::Gather:
        if (source == 0) read.element = moved(read.element, node.as<Along>().axis, inner(node.as<Along>().axis));
        return {read.kernel, read.element, read.evaluations, false, source == 0 ? node.get() : read.gather};
      case Op::Attend:
      case Op::Scan:
      case Op::Scatter: return {read.kernel, loop_element(operand.shape()), size_estimate(operand), false};
      default:
        read.whole &= !(node.is(Op::Slice) || node.is(Op::Window) || node.is(Op::Pad) || node.is(Op::Concat));
        read.element = source_element(node, read.element, source);
        return read;
    }
  }

  const Layouts& layouts_;
  const Target& target_;
  /// With 0 none are counted.
  size_t most_buffers_;
  UOps order_;
  Guards guards_;
  /// Both are kept. What is pinned is one of the outputs, and is written at its own place in the order.
  UOpSet outputs_, pinned_;
  UOpMap<Estimate> estimates_;
  UOpMap<std::vector<Read>> reads_;
  std::vector<Draft> drafts_;
  UOpMap<size_t> last_tiny_;  // by shape
};

}  // namespace

const UOp& holder_of(const UOp& output) {
  const bool awaits_itself = output.is(Op::Await) && output.sources() == UOps{output[0], output[0]};
  return output.is(Op::Reshape) || awaits_itself ? holder_of(output[0]) : output;
}

std::vector<Cluster> fuse(const UOps& outputs, const Layouts& layouts, const Target& target) {
  return Fuser(holders_of(outputs), layouts, target).run();
}

}  // namespace mind::schedule
