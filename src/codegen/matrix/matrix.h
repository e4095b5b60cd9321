// Kernels for matrix units. Their threads have different roles, which no transform of a loop nest gives, so each is
// built anew from what the scheduled kernel computes: its factors, with their prologues, and its epilogue.
#pragma once

#include "codegen/opt/transform.h"
#include "uop/target.h"

namespace mind::codegen {

/// For a kernel with an Accumulate.
void matrix_product(Transformer& transformer, const uop::Target& target);
/// For a kernel that is an Attention.
void matrix_attention(Transformer& transformer, const uop::Target& target);

/// The arithmetic of an Attention's products, with each symbol at its greatest.
double attention_operations(const uop::UOp& attention);

}  // namespace mind::codegen
