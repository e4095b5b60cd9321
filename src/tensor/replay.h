// Running a recording on new arguments.
#pragma once

#include "tensor/trace.h"

namespace mind::detail {

/// False if one has been frozen, thawed, moved or converted since the trace.
bool has_same_captures(const Recording& recording);

/// Replaces the arguments in `flat` by the results, and applies the assignments. If it throws, no tensor has changed.
/// `given` holds the values of the symbols, and its other lists are room to work in.
void replay(const Recording& recording, Flat& flat, exec::Arguments& given,
            const std::shared_ptr<exec::Context>& context);

/// Runs it as often as it takes to reach its full speed, and drops what that gives.
void replay_without_effect(const Recording& recording, const std::vector<Tensor>& arguments, exec::Arguments& given,
                           const std::shared_ptr<exec::Context>& context);

/// Computes the plan's inputs where need be, and sets them and its numbers in `given`. It takes no draws.
void gather_inputs(const Recording& recording, const std::vector<Tensor>& arguments, exec::Arguments& given,
                   const std::shared_ptr<exec::Context>& context);

/// A device records a plan's graphs in its second run.
inline int runs_to_warm_up(const device::Device& device) { return device.properties().records_launches ? 2 : 1; }

}  // namespace mind::detail
