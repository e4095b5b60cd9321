// One instruction as a C expression, given those of its operands.
#pragma once

#include <string>
#include <vector>

#include "codegen/render/c_prelude.h"
#include "uop/uop.h"

namespace mind::codegen {

struct CExpression {
  /// From the loosest. `other` covers the operators whose precedence nobody remembers, which always get parentheses.
  enum Binding : uint8_t { other, comparison, sum, product, prefix, atom };

  std::string text;
  Binding binding = atom;

  /// The text, in parentheses if it binds less tightly than `least`.
  std::string at(Binding least) const { return binding >= least ? text : "(" + text + ")"; }
};

using CExpressions = std::vector<CExpression>;

CExpression c_call(const std::string& function, const CExpressions& arguments);
CExpression c_choice(const CExpression& condition, const CExpression& then, const CExpression& otherwise);

/// Of a node that is neither control flow, a parameter nor a Store.
CExpression c_expression(const uop::UOp& node, const CExpressions& operands, CPrelude& prelude);
/// Without its semicolon.
std::string c_store(const uop::UOp& node, const CExpressions& operands, CPrelude& prelude);

}  // namespace mind::codegen
