// Softmax and its kin over the last axis of a graph in f32 or f64, each with its closed-form gradient.
#pragma once

#include "uop/uop.h"

namespace mind::detail {

uop::UOp softmax_rows(const uop::UOp& x);
uop::UOp log_softmax_rows(const uop::UOp& x);
/// -log softmax(logits)[label] for each row. `labels` has a last axis of 1.
uop::UOp label_losses(const uop::UOp& logits, const uop::UOp& labels);

}  // namespace mind::detail
