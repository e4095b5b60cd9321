// The model that the tests of the C interface and of mindc load.
#pragma once

#include <filesystem>
#include <string>

#include "mind/mind.h"

/// `rows` is `x` plus the rows of a table that `ids` picks, and `total` is their sum.
inline void save_lookup_model(const std::filesystem::path& path, const std::string& name_of_x = "x") {
  using namespace mind;
  const Tensor table = tensor({{10.0, 20.0}, {30.0, 40.0}, {50.0, 60.0}});
  const auto lookup = [&](const Tensor& x, const Tensor& ids) {
    const Tensor rows = x + take(table, ids);
    return std::tuple(sum(rows), rows);
  };
  save_onnx(path, TensorProgram(lookup, {{name_of_x, f32, {"batch", 2}}, {"ids", i64, {"batch"}}},
                                {.outputs = {"total", "rows"}, .weights = {{"table", table}}}));
}
