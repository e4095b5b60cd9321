// MIND as a contender of bench/compare, which gives each one short turns.
#pragma once

#include <filesystem>

namespace mind::bench {

/// Follows the commands on standard input until it ends. bench/comparison/worker.py describes them.
void serve(const std::filesystem::path& models);

}  // namespace mind::bench
