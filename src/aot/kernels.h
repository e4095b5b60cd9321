// A plan's kernels as each platform wants them.
#pragma once

#include "aot/c_text.h"
#include "aot/folder.h"
#include "aot/listing.h"
#include "aot/platform.h"

namespace mind::aot {

/// C that defines `model_plan`. A CPU has two listings, of which the second has no vectors.
/// The kernels that need a file of their own, HIP's and the user's, are added to `files`.
std::string plan_source(const std::vector<Listing>& listings, const Platform& platform, const Naming& naming,
                        Files& files);

}  // namespace mind::aot
