// Models from ONNX files, which scripts/fetch_onnx_models.py makes.
#pragma once

#include <filesystem>

#include "workload.h"

namespace mind::bench {

/// `extents` are those of the dynamic axes, in the order of their first mention. With `symbolic`, the plan is one that
/// serves any extents up to twice these.
Workload imported(const std::filesystem::path& file, const std::vector<int64_t>& extents, bool symbolic);

}  // namespace mind::bench
