// What several renderers ask of a node.
#pragma once

#include <string>

#include "support/format.h"
#include "uop/build.h"

namespace mind::codegen {

/// Of a Buffer, a Number or a Symbol.
inline std::string parameter_name(const uop::UOp& node) {
  using namespace uop;
  using support::text;
  if (node.is(Op::Buffer)) return text("{}{}", node.as<Binding>().written ? "out" : "in", node.as<Binding>().slot);
  return node.is(Op::Symbol) ? text("extent{}", node.as<Variable>().slot) : text("number{}", slot_of(node));
}

/// Unsigned division is the cheaper, and indices are seldom negative.
inline bool divides_naturals(const uop::UOp& node) {
  return (node.is(uop::Op::Div) || node.is(uop::Op::Rem)) && node.dtype() == uop::index_type &&
         node[0].bounds().min >= 0 && node[1].bounds().min >= 0;
}

}  // namespace mind::codegen
