#include "schedule/indexing.h"

#include "uop/build.h"
#include "uop/loops.h"
#include "uop/simplify.h"

namespace mind::schedule {
namespace {

using namespace uop;

std::vector<int> axes_longer_than_one(const UOps& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (!equals(shape[axis], 1)) axes.push_back(axis);
  }
  return axes;
}

UOps pick(const UOps& items, std::span<const int> axes) {
  UOps picked;
  for (const int axis : axes) picked.push_back(items[axis]);
  return picked;
}

/// Axes that both shapes share at either end keep their indices, which spares divisions that padding would make stick.
UOps through_reshape(const UOps& indices, const UOps& shape, const UOps& source_shape) {
  const std::vector<int> all_from = axes_longer_than_one(shape), all_to = axes_longer_than_one(source_shape);
  std::span<const int> from = all_from, to = all_to;
  UOps result(source_shape.size(), index(0));
  while (!from.empty() && !to.empty() && shape[from.front()] == source_shape[to.front()]) {
    result[to.front()] = indices[from.front()];
    from = from.subspan(1), to = to.subspan(1);
  }
  while (!from.empty() && !to.empty() && shape[from.back()] == source_shape[to.back()]) {
    result[to.back()] = indices[from.back()];
    from = from.first(from.size() - 1), to = to.first(to.size() - 1);
  }
  const UOps middle = unflatten(flatten(pick(indices, from), pick(shape, from)), pick(source_shape, to));
  for (size_t i = 0; i < to.size(); ++i) result[to[i]] = middle[i];
  return result;
}

/// Where a source of a Pad or a Concat begins.
UOp start_of(const UOp& node, size_t source) {
  if (node.is(Op::Pad)) return node[2];
  UOp start = index(0);
  for (size_t i = 0; i < source; ++i) start = start + node[i].shape()[node.as<Along>().axis];
  return start;
}

UOps source_indices(const UOp& node, UOps indices, size_t source) {
  const UOps& source_shape = node[source].shape();
  switch (node.op()) {
    case Op::Reshape: return through_reshape(indices, node.shape(), source_shape);
    case Op::Expand:
      for (size_t axis = 0; axis < indices.size(); ++axis) {
        if (equals(source_shape[axis], 1)) indices[axis] = index(0);
      }
      return indices;
    case Op::Permute: {
      UOps result(indices.size());
      for (size_t axis = 0; axis < indices.size(); ++axis) result[node.as<Permutation>().axes[axis]] = indices[axis];
      return result;
    }
    case Op::Slice: {
      const auto [axis, step] = node.as<Stride>();
      indices[axis] = node[1] + indices[axis] * step;
      return indices;
    }
    case Op::Window: {
      const auto [axis, size, stride, dilation] = node.as<Sliding>();
      indices[axis] = indices[axis] * stride + indices.back() * dilation;
      indices.pop_back();
      return indices;
    }
    default: {
      UOp& along = indices[node.as<Along>().axis];
      along = along - start_of(node, source);
      return indices;
    }
  }
}

/// Forgets the conditions that say nothing about these indices, so that equal elements compare equal.
Element normalized(const UOps& indices, const UOp& needed) {
  const UOp position = simplify(tuple(indices));
  UOp relevant = boolean(true);
  for (const UOp& part : conjuncts(simplify(needed))) {
    if (part.axes().none() || (part.axes() & position.axes()).any()) relevant = relevant & part;
  }
  return {position.sources(), simplify(relevant)};
}

}  // namespace

Element loop_element(const UOps& shape) {
  Element element{{}, boolean(true)};
  for (int id = 0; id < std::ssize(shape); ++id) {
    element.indices.push_back(equals(shape[id], 1) ? index(0) : range({id}, shape[id]));
  }
  return element;
}

Element source_element(const UOp& node, const Element& element, size_t source) {
  if (node[source].rank() == 0) return {{}, boolean(true)};
  if (!is_view(node.op()) && !node.is(Op::Concat)) return element;
  const bool partial = node.is(Op::Pad) || node.is(Op::Concat);
  return normalized(source_indices(node, element.indices, source),
                    partial ? element.needed & is_inside(node, element, source) : element.needed);
}

UOp is_inside(const UOp& node, const Element& element, size_t source) {
  const int axis = node.as<Along>().axis;
  const UOp offset = element.indices[axis] - start_of(node, source);
  return simplify((offset >= 0) & (offset < node[source].shape()[axis]));
}

std::pair<Element, Element> operand_elements(const Element& element, const UOp& k) {
  const int row = static_cast<int>(element.indices.size()) - 2;
  return {moved(element, row + 1, k), moved(element, row, k)};
}

Element appended(Element element, const UOp& index) {
  element.indices.push_back(index);
  return normalized(element.indices, element.needed);
}

Element moved(Element element, int axis, const UOp& index) {
  element.indices[axis] = index;
  return normalized(element.indices, element.needed);
}

}  // namespace mind::schedule
