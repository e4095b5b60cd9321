// What the compiler knows about a device. Plain data: passes decide by these fields, never by a device's name.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace mind::uop {

struct Target {
  enum class Language : uint8_t { c, llvm, mlir, ptx, cuda, hip, wgsl };
  Language language = Language::c;
  /// The instruction set, as the backend names it: `sm_90`, or the features of a CPU.
  std::string architecture;

  /// Cores, or multiprocessors. It sizes tiles, and never changes a result.
  int processors = 1;
  /// Threads that run in step and can shuffle values: 1 on a CPU, which has no workgroups either.
  int subgroup_size = 1;
  int64_t workgroup_bytes = 0;

  /// The width of the vector unit; 0 where each thread computes scalars.
  int vector_bytes = 16;
  int vector_registers = 16;
  /// Of one core.
  int64_t level1_bytes = 32 << 10, level2_bytes = 512 << 10;
  /// The widest aligned load or store of a thread that computes scalars.
  int access_bytes = 16;

  // What a portable shading language lacks, and lowering makes up for.
  /// Without them, the threads of a subgroup exchange values through workgroup memory.
  bool has_shuffles = true;
  /// Whether all scalars and all accesses to memory are of 32 bits. There is no f64 then.
  bool only_words = false;
  /// Whether float instructions keep NaN, infinities and subnormals, and a multiply-add always rounds once.
  bool exact_floats = true;
  int most_threads = 1024;
  /// Of one kernel; 0 is no limit.
  int most_buffers = 0;
  int64_t most_buffer_bytes = 0;
  /// Of all the loops that one thread runs, together; 0 is no limit.
  int64_t most_iterations = 0;

  /// Who multiplies small matrices: a subgroup from its registers, or four from workgroup memory. The second kind
  /// comes with an engine that copies tiles, and can move registers between subgroups.
  enum class MatrixUnit : uint8_t { none, warp, warpgroup };
  MatrixUnit matrix_unit = MatrixUnit::none;
  bool multiplies_fp8 = false;
  /// Whether the user lets the matrix unit take products of f32, as TF32.
  bool allows_tf32 = false;
  /// Whether it has instructions that convert f16 and bf16.
  bool converts_halves = false;

  bool has_workgroups() const { return subgroup_size > 1; }
  bool has_matrix_unit() const { return matrix_unit != MatrixUnit::none; }
};

/// The tile that a copy engine cuts from an array, and lays out in swizzled rows of 128 bytes.
struct TileBox {
  /// Elements of 4 bytes are rounded to TF32.
  int element_bytes = 0;
  /// The innermost first.
  std::vector<int> extents;
  auto fields() const { return std::tie(element_bytes, extents); }
};

}  // namespace mind::uop
