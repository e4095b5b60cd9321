// Unroll and jam: each node that depends on the axis is copied, and the loops inside carry all the copies together.
#include <algorithm>

#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// The loops whose copies cannot run in step: those whose extent varies, and those that are nested in such a loop.
AxisSet separate_axes(const UOp& binder) {
  AxisSet axes;
  const UOps loops = find_all(binder.sources().back(), Op::Loop);
  for (AxisSet known = ~axes; std::exchange(known, axes) != axes;) {
    for (const UOp& loop : loops) {
      if (depends_on(loop[0], binder[0]) || (loop.axes() & axes).any()) axes.set(axis_of(loop).id);
    }
  }
  return axes;
}

class Unroller {
 public:
  explicit Unroller(const UOp& binder)
      : binder_(binder),
        count_(extent_of(binder[0]).bounds().max),
        varying_(varying_axes(binder)),
        separate_(separate_axes(binder)) {}

  UOp run() {
    const UOp& body = binder_.sources().back();
    for (const UOp& node : topological_order(body, [&](const UOp& at) { return (at.axes() & varying_).any(); })) {
      if (UOps copies = copy(node); !copies.empty()) copies_[node] = std::move(copies);
    }
    if (binder_.is(Op::Loop)) return group(interleaved(body));
    std::vector<UOps> lanes;  // simplified, so that those past the end show as the identity and are left out
    for (size_t i = 0; i < count_; ++i) lanes.push_back(simplify(nth(body, i)).sources());
    return tuple(butterfly(binder_[1], lanes));
  }

 private:
  const UOp& nth(const UOp& node, size_t i) const {
    const auto found = copies_.find(node);
    return found == copies_.end() ? node : found->second[i];
  }

  /// All copies of a list's first item, then all of its second. An effect that doesn't vary happens once.
  UOps interleaved(const UOp& list) const {
    UOps all;
    for (const UOp& item : list.sources()) {
      for (size_t i = 0; i < count_; ++i) {
        if (i == 0 || list.is(Op::Tuple) || nth(item, i) != all.back()) all.push_back(nth(item, i));
      }
    }
    return all;
  }

  /// A separate loop is copied like any other node.
  bool is_jammed(const UOp& range) const { return !separate_[id_of(range)]; }

  template <class Make>
  UOps each(Make make_copy) const {
    UOps copies;
    for (size_t i = 0; i < count_; ++i) copies.push_back(make_copy(i));
    return copies;
  }

  /// Nothing if the node doesn't vary.
  UOps copy(const UOp& node) const {
    const auto slot = [&](size_t i) { return slot_of(node) * count_ + i; };
    if (node.is(Op::Range) && id_of(node) == id_of(binder_[0])) return each([](size_t i) { return index(int64_t(i)); });
    if (node.is(Op::Carried) && varying_[id_of(node[0])] && is_jammed(node[0])) {
      return each([&](size_t i) { return carried(node[0], slot(i), node.type()); });
    }
    if (node.is(Op::Loop) && is_jammed(node[0])) {
      return UOps(count_, loop(node[0], interleaved(node[1]), interleaved(node[2]), interleaved(node[3])));
    }
    if (node.is(Op::Get) && node[0].is(Op::Loop) && is_jammed(node[0][0])) {
      return each([&](size_t i) { return get(nth(node[0], 0), slot(i)); });
    }
    if (std::ranges::none_of(node.sources(), [&](const UOp& source) { return copies_.contains(source); })) return {};
    return each([&](size_t i) {
      UOps sources;
      for (const UOp& source : node.sources()) sources.push_back(nth(source, i));
      return node.with(std::move(sources));
    });
  }

  const UOp& binder_;
  size_t count_;
  AxisSet varying_, separate_;
  UOpMap<UOps> copies_;
};

}  // namespace

UOp unroll(const UOp& kernel, const Target&) {
  // Ordered loops go last, so that each of their steps holds every jammed copy.
  const UOp jammed = replace_binders(kernel, Mode::unrolled, [](const UOp& binder) {
    const Role role = axis_of(binder).role;
    return role == Role::parallel || role == Role::tree ? Unroller(binder).run() : UOp();
  });
  return replace_binders(jammed, Mode::unrolled, inline_iterations);
}

}  // namespace mind::codegen
