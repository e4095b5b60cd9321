#include <algorithm>

#include "codegen/program.h"
#include "uop/build.h"
#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

struct Scope {
  Block& block;
  Scope* parent = nullptr;
  /// The axis of a loop's body; none for the sides of an If, and at the top.
  int axis = -1;
  UOpMap<Instruction*> known = {};
};

bool is_effect(const UOp& node) {
  return node.dtype() == void_type && !(node.is(Op::Loop) && !node[1].sources().empty());
}

/// Effects stay where they are named. A value rises out of each loop that it doesn't depend on, and out of a branch
/// only if that takes it out of a loop as well, and it reads no memory.
Scope& home_of(const UOp& node, Scope& scope) {
  if (is_effect(node)) return scope;
  Scope* home = &scope;
  for (Scope* at = &scope; at->parent != nullptr; at = at->parent) {
    if (at->axis < 0 ? node.is(Op::Load) : node.axes()[at->axis]) break;
    if (at->axis >= 0 || is_memory(node.op()) || node.is(Op::Loop)) home = at->parent;
  }
  return *home;
}

Instruction* emit(const UOp& node, Scope& from);

Instruction* use(const UOp& node, Scope& scope) {
  Instruction* instruction = emit(node, scope);
  const auto here = scope.known.find(instruction->node);
  instruction->escapes |= here == scope.known.end() || here->second != instruction;
  ++instruction->uses;
  return instruction;
}

void declare(const UOp& node, Scope& scope) {
  scope.known[node] = scope.block.arguments.emplace_back(std::make_unique<Instruction>(Instruction{node})).get();
}

void emit_loop(Instruction& instruction, Scope& scope) {
  const UOp &node = instruction.node, &counter = node[0];
  instruction.operands = {use(counter.sources().size() > 1 ? counter[1] : index(0), scope), use(counter[0], scope)};
  instruction.operands[1]->escapes = true;  // it is read in every iteration
  for (const UOp& initial : node[1].sources()) instruction.operands.push_back(use(initial, scope));
  Scope inside{instruction.blocks.emplace_back(), &scope, id_of(counter)};
  declare(counter, inside);
  for (const UOp& value : carried(counter, node[1].sources())) declare(value, inside);
  emit(node[3], inside);
  for (const UOp& next : node[2].sources()) inside.block.results.push_back(use(next, inside));
}

void emit_if(Instruction& instruction, Scope& scope) {
  const UOp& node = instruction.node;
  instruction.operands = {use(node[0], scope)};
  if (node[1].is(Op::Store) && node[2].is(Op::Store)) emit(node[1][2], scope);  // both sides store the same value
  instruction.blocks.resize(2);
  for (size_t side = 0; side < 2; ++side) {
    Scope inside{instruction.blocks[side], &scope};
    if (node.dtype() == void_type) {
      emit(node[side + 1], inside);
    } else {
      inside.block.results = {use(node[side + 1], inside)};
    }
  }
}

/// Recurses as deep as a kernel's longest chain, which the scheduler bounds.
Instruction* emit(const UOp& node, Scope& from) {
  for (const Scope* at = &from; at != nullptr && !node.is(Op::Barrier); at = at->parent) {
    if (const auto found = at->known.find(node); found != at->known.end()) return found->second;
    if (at->axis >= 0 && node.axes()[at->axis]) break;  // further out, that id may be another loop's
  }
  Scope& scope = home_of(node, from);
  const std::span<const UOp> sources = node.sources();
  if (node.is(Op::Group) || node.is(Op::Tuple) || node.is(Op::After)) {
    for (const UOp& step : node.is(Op::After) ? sources.subspan(1) : sources) emit(step, scope);
    Instruction* result = node.is(Op::After) ? emit(node[0], scope) : nullptr;
    return scope.known[node] = result;
  }
  auto instruction = std::make_unique<Instruction>(Instruction{node});
  if (node.is(Op::Loop)) {
    emit_loop(*instruction, scope);
  } else if (node.is(Op::If)) {
    emit_if(*instruction, scope);
  } else if (!node.is(Op::Buffer) && !node.is(Op::TileMap)) {
    for (const UOp& source : sources.subspan(node.is(Op::Call) ? 1 : 0)) {
      instruction->operands.push_back(use(source, scope));
    }
  }
  return scope.known[node] = scope.block.body.emplace_back(std::move(instruction)).get();
}

Function linearize_function(const UOp& node) {
  Function function{node, {}};
  Scope scope{function.block};
  for (const UOp& formal : std::span(node.sources()).subspan(1)) declare(formal, scope);
  function.block.results = {use(node[0], scope)};
  return function;
}

void allocate(const UOp& scratch, Program& program) {
  const Allocation& allocation = scratch.as<Allocation>();
  int64_t& used = program.scratch_bytes.at(static_cast<size_t>(allocation.space));
  used = (used + allocation.alignment - 1) / allocation.alignment * allocation.alignment;
  program.scratch.emplace_back(scratch, used);
  used += (allocation.elements * allocation.slots * size_of(scratch.dtype()) + 63) / 64 * 64;
}

std::pair<Op, int> parameter_order(const UOp& node) {
  if (node.is(Op::Buffer)) return {Op::Const, node.as<Binding>().slot};
  return {node.op(), node.is(Op::Symbol) ? node.as<Variable>().slot : slot_of(node)};
}

}  // namespace

Program linearize(const UOp& lowered) {
  Program program;
  program.index = i32;
  for (const UOp& node : topological_order(lowered)) {
    if (node.is(Op::Buffer) || node.is(Op::Number) || node.is(Op::Symbol)) program.parameters.push_back(node);
    if (node.is(Op::Function)) program.functions.push_back(linearize_function(node));
    if (node.is(Op::Place)) program.places.push_back(node);
    if (node.is(Op::TileMap)) program.tile_maps.push_back(node);
    if (node.is(Op::Scratch)) allocate(node, program);
    if (node.dtype() == index_type && !node.bounds().within(bounds_of(i32).min, bounds_of(i32).max)) {
      program.index = i64;
    }
  }
  std::ranges::sort(program.parameters, {}, parameter_order);
  Scope top{program.body};
  emit(lowered, top);
  return program;
}

}  // namespace mind::codegen
