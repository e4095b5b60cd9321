#include "codegen/render/c_statements.h"

#include <algorithm>
#include <optional>

#include "codegen/render/common.h"
#include "mind/error.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/loops.h"

namespace mind::codegen {

using namespace uop;
using support::join;
using support::text;

namespace {

constexpr size_t longest_inline = 64;

const char* place_name(Position::Kind kind) {
  switch (kind) {
    case Position::core_id: return "core_id";
    case Position::core_count: return "core_count";
    case Position::block: return "block";
    case Position::thread_x: return "thread_x";
    default: return "thread_y";
  }
}

/// Whether the load gives the same value wherever it is written.
bool reads_constant_memory(const UOp& load) {
  return load[0].is(Op::Buffer) && !load[0].as<Binding>().written && !load[0].as<Binding>().aliased;
}

/// The slot whose carried value only `instruction` reads, and only to replace it; it can then be assigned at once.
std::optional<size_t> updated_slot(const Instruction& instruction, const Block& block) {
  const size_t slot = std::ranges::find(block.results, &instruction) - block.results.begin();
  if (slot == block.results.size() || instruction.uses > 1 || !is_elementwise(instruction.node.op())) return {};
  const Instruction* carried = block.arguments[slot + 1].get();
  return carried->uses == 1 && std::ranges::count(instruction.operands, carried) == 1 ? std::optional(slot)
                                                                                      : std::nullopt;
}

}  // namespace

std::string c_name(const UOp& node) {
  if (node.is(Op::Scratch)) return text("tile{}", node.as<Allocation>().id);
  return node.is(Op::Place) ? place_name(node.as<Position>().kind) : parameter_name(node);
}

std::string CStatements::statements(const Program& program) {
  for (const Function& function : program.functions) define(function);
  write(program.body);
  return std::exchange(body_, {});
}

CExpression CStatements::expression(const UOp& node, const CExpressions& operands) {
  return c_expression(node, operands, prelude_);
}

std::string CStatements::effect(const UOp& node, const CExpressions& operands) {
  return c_store(node, operands, prelude_);
}

std::string CStatements::machine(const Instruction& instruction, const std::string& /*result*/) {
  support::fail<Error>("internal error: this language has no {}", name_of(instruction.node.as<Intrinsic>().kind));
}

bool CStatements::stays_in_place(const UOp& node) const { return node.is(Op::Load) && !reads_constant_memory(node); }

void CStatements::line(const std::string& statement) { body_ += std::string(2 * depth_, ' ') + statement + "\n"; }

std::string CStatements::fresh(const std::string& stem) { return text("{}{}", stem, counts_[stem]++); }

std::string CStatements::declaration(Type type, const std::string& name, bool is_constant) {
  return text("{}{} {}", is_constant ? "const " : "", prelude_.type(type), name);
}

char CStatements::formal_name(const UOp& operand) { return "xyz"[slot_of(operand)]; }

void CStatements::add_function(const UOp& function, const std::string& body) {
  const std::string formals = join(std::span(function.sources()).subspan(1), ", ", [&](const UOp& formal) {
    return text("{} {}", prelude_.type(formal.type()), formal_name(formal));
  });
  prelude_.append(text("{} {}({}) {{\n{}", prelude_.type(function.type()), function.as<Named>().name, formals, body));
}

void CStatements::define(const Function& function) {
  for (const auto& formal : function.block.arguments) values_[formal.get()] = {{formal_name(formal->node)}};
  write(function.block);
  line(text("return {};", values_.at(function.block.results[0]).text));
  counts_.clear();
  add_function(function.node, std::exchange(body_, {}));
}

void CStatements::write(const Block& block) {
  for (const auto& instruction : block.body) write(*instruction);
}

void CStatements::write(const Instruction& instruction) {
  const UOp& node = instruction.node;
  CExpression& value = values_[&instruction];
  switch (node.op()) {
    case Op::Loop: return write_loop(instruction);
    case Op::If: return write_if(instruction);
    case Op::Store:
    case Op::Barrier: return line(effect(node, operands(instruction)) + ";");
    case Op::Prefetch: return line(text("__builtin_prefetch({}, 0, 2);", pointer(instruction)));
    case Op::Offset:
      value = {fresh("base")};
      return line(text("const {}* const {} = {};", type(instruction), value.text, pointer(instruction)));
    case Op::Words: value = {text("(({}*){})", type(instruction), operands(instruction)[0].text)}; break;
    case Op::Machine:
      if (node.dtype() == void_type) return line(machine(instruction, ""));
      value = {fresh("t")};
      return line(text("{}; {}", declaration(node.type(), value.text, false), machine(instruction, value.text)));
    case Op::Registers:
    case Op::TileMap: break;
    case Op::Buffer:
    case Op::Number:
    case Op::Symbol:
    case Op::Scratch:
    case Op::Place: value = {c_name(node)}; break;
    case Op::Get: value = values_.at(instruction.operands[0]->blocks[0].arguments[slot_of(node) + 1].get()); break;
    default:
      value = expression(node, operands(instruction));
      if (needs_a_name(instruction, value)) name(instruction);
  }
}

CExpressions CStatements::operands(const Instruction& instruction) const {
  CExpressions all;
  for (const Instruction* operand : instruction.operands) all.push_back(values_.at(operand));
  return all;
}

std::string CStatements::pointer(const Instruction& instruction) const {
  const CExpressions given = operands(instruction);
  return text("&{}[{}]", given[0].text, given[1].text);
}

bool CStatements::needs_a_name(const Instruction& instruction, const CExpression& value) const {
  const UOp& node = instruction.node;
  if (node.is(Op::Const) || (node.is(Op::Splat) && node[0].is(Op::Const)) || instruction.uses == 0) return false;
  return stays_in_place(node) || instruction.uses > 1 || instruction.escapes || value.text.size() > longest_inline;
}

void CStatements::name(const Instruction& instruction) {
  const UOp& node = instruction.node;
  const std::string variable = fresh(node.is(Op::Load)            ? "x"
                                     : node.dtype() == index_type ? "at"
                                     : node.dtype() == bool_      ? "test"
                                                                  : "t");
  line(text("{} = {};", declaration(node.type(), variable, true), values_.at(&instruction).text));
  values_[&instruction] = {variable};
  named_.insert(&instruction);
}

/// Whether the expression for `instruction` reads a carried value that is assigned before `slot`.
bool CStatements::reads_earlier(const Instruction& instruction, const Block& block, size_t slot) const {
  const auto earlier = std::span(block.arguments).subspan(1, slot);
  if (std::ranges::count(earlier, &instruction, &std::unique_ptr<Instruction>::get) > 0) return true;
  const bool in_place = instruction.blocks.empty() && !named_.contains(&instruction);
  return in_place && std::ranges::any_of(instruction.operands, [&](const Instruction* operand) {
           return reads_earlier(*operand, block, slot);
         });
}

void CStatements::write_iteration(const Block& block) {
  const auto variable = [&](size_t slot) { return values_.at(block.arguments[slot + 1].get()).text; };
  std::vector<bool> assigned(block.results.size());
  for (const auto& instruction : block.body) {
    if (const auto slot = updated_slot(*instruction, block)) {
      line(text("{} = {};", variable(*slot), expression(instruction->node, operands(*instruction)).text));
      assigned[*slot] = true;
    } else {
      write(*instruction);
    }
  }
  for (size_t slot = 0; slot < assigned.size(); ++slot) {
    if (!assigned[slot] && reads_earlier(*block.results[slot], block, slot)) name(*block.results[slot]);
  }
  for (size_t slot = 0; slot < assigned.size(); ++slot) {
    if (assigned[slot] || values_.at(block.results[slot]).text == variable(slot)) continue;
    line(text("{} = {};", variable(slot), values_.at(block.results[slot]).text));
  }
}

void CStatements::write_loop(const Instruction& loop) {
  const Block& block = loop.blocks[0];
  const CExpressions given = operands(loop);
  for (size_t slot = 1; slot < block.arguments.size(); ++slot) {
    const Instruction& carried = *block.arguments[slot];
    values_[&carried] = {fresh("acc")};
    line(text("{} = {};", declaration(carried.node.type(), values_[&carried].text, false), given[slot + 1].text));
  }
  const std::string counter = fresh(axis_of(loop.node).role == Role::parallel ? "i" : "k");
  values_[block.arguments[0].get()] = {counter};
  line(text("for ({} = {}; {} < {}; {}) {{", declaration(index_type, counter, false), given[0].text, counter,
            given[1].at(CExpression::sum), increment(counter)));
  ++depth_;
  write_iteration(block);
  --depth_;
  line("}");
}

void CStatements::write_if(const Instruction& branch) {
  const std::string variable = branch.node.dtype() == void_type ? "" : fresh("x");
  values_[&branch] = {variable};
  if (!variable.empty()) line(text("{} {};", type(branch), variable));
  line(text("if ({}) {{", values_.at(branch.operands[0]).text));
  for (const Block& side : branch.blocks) {
    ++depth_;
    write(side);
    if (!variable.empty()) line(text("{} = {};", variable, values_.at(side.results[0]).text));
    --depth_;
    const bool last = &side == &branch.blocks.back() || (variable.empty() && branch.blocks[1].body.empty());
    line(last ? "}" : "} else {");
    if (last) break;
  }
}

}  // namespace mind::codegen
