// Views move no data: each is a function from a position in its result to a position in its source.
#pragma once

#include "uop/uop.h"

namespace mind::schedule {

/// One element of a tensor. Where `needed` is false the element is padding, and its indices may be out of range.
struct Element {
  uop::UOps indices;
  uop::UOp needed;
  bool operator==(const Element&) const = default;
};

/// The element that a kernel's own loops select: axis i has the Range with id i, or 0 if its extent is 1.
Element loop_element(const uop::UOps& shape);

/// What `element` of a view, a Concat, or a node that moves nothing reads from its data source number `source`.
Element source_element(const uop::UOp& node, const Element& element, size_t source);

/// For Pad and Concat: whether `element` lies within that source.
uop::UOp is_inside(const uop::UOp& node, const Element& element, size_t source);

/// The elements of a Contract's operands that meet at depth `k`.
std::pair<Element, Element> operand_elements(const Element& element, const uop::UOp& k);

/// `element` with one more index, or with another index along `axis`.
Element appended(Element element, const uop::UOp& index);
Element moved(Element element, int axis, const uop::UOp& index);

}  // namespace mind::schedule
