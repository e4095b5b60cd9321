// A lowered kernel with each node in its place: structured blocks in single-assignment form, ready to be printed.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "uop/uop.h"

namespace mind::codegen {

struct Instruction;
using Instructions = std::vector<std::unique_ptr<Instruction>>;

struct Block {
  /// A loop's counter and then what it carries, or a function's operands.
  Instructions arguments;
  Instructions body;
  /// What a loop carries on, or what a function or a side of an If gives.
  std::vector<Instruction*> results;
};

/// Operands follow the node's sources, except that a Loop has its start, its stop and then its initial values, an If
/// only its condition, a Call only its arguments, and a Buffer or a TileMap none. Tuples, Groups and Afters leave no
/// instruction.
struct Instruction {
  uop::UOp node;
  std::vector<Instruction*> operands = {};
  std::vector<Block> blocks = {};
  int uses = 0;
  /// Whether a use is in another block than the instruction.
  bool escapes = false;
};

struct Function {
  uop::UOp node;
  Block block;
};

struct Program {
  std::string name;
  /// Buffers, Numbers and Symbols, one for each argument slot.
  uop::UOps parameters;
  /// TileMaps, which are passed after them.
  uop::UOps tile_maps;
  uop::UOps places;
  /// Each Scratch, with its offset in bytes within its space.
  std::vector<std::pair<uop::UOp, int64_t>> scratch;
  /// By space.
  std::array<int64_t, 3> scratch_bytes = {};
  std::vector<Function> functions;
  Block body;
  /// What `index_type` is here: i32 if every bound allows it, else i64.
  DType index = i64;
  std::array<int, 2> workgroup = {1, 1};
  /// Whether one workgroup may take all the registers of a processor.
  bool greedy = false;
};

/// Places each value in the loop of the innermost axis that it depends on, just before its first use.
Program linearize(const uop::UOp& lowered);

}  // namespace mind::codegen
