// What a kernel should give: its part of the scheduled graph, as a request that the interpreter can run.
#pragma once

#include "jit/watch/provenance.h"

namespace mind::exec {

/// The cone's reads are its Inputs, in order. `wanted` are among its nodes and its reads.
schedule::Request reference_request(const Cone& cone, const uop::UOps& wanted);

}  // namespace mind::exec
