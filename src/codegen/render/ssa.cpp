#include "codegen/render/ssa.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "codegen/render/common.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/loops.h"

namespace mind::codegen {
namespace {

using namespace uop;
using support::text;

class SsaWalker {
 public:
  SsaWalker(const Program& program, SsaPrinter& printer) : program_(program), printer_(printer) {}

  void write_program() {
    for (const Function& function : program_.functions) write_function(function);
    // Only a parameter can be restricted, so the body is a function of its own.
    const std::string body = program_.name + ".body";
    Values parameters{core_id_, core_count_, scratch_};
    for (const UOp& node : program_.parameters) parameters.push_back(parameter(node));
    printer_.function(body, Linkage::separate, parameters, region(program_.body));

    const Value slots{"%slots", pointer_type};
    printer_.function(program_.name, Linkage::exported, {slots, core_id_, core_count_, scratch_}, [&](const Values&) {
      Values arguments{core_id_, core_count_, scratch_};
      for (Bits slot = 0; const UOp& node : program_.parameters) {
        const Value field = printer_.address(slots, u64, printer_.constant(i64, {slot++}), true);
        arguments.push_back(printer_.load(parameter(node).type, field, {}));
      }
      return printer_.call(body, arguments, {});
    });
  }

 private:
  using Value = SsaPrinter::Value;
  using Values = SsaPrinter::Values;
  using Linkage = SsaPrinter::Linkage;
  using Parts = std::span<Instruction* const>;
  static constexpr DType pointer_type = SsaPrinter::pointer_type;

  /// A scalar index is as wide as a pointer, which spares LLVM the passes that would widen it.
  Type storage(Type type) const {
    if (type.dtype == index_type) return {type.lanes == 1 ? i64 : program_.index, type.lanes};
    return {is_small_float(type.dtype) ? unsigned_of_size(size_of(type.dtype)) : type.dtype, type.lanes};
  }

  Value parameter(const UOp& node) const {
    const std::string name = "%" + parameter_name(node);
    if (!node.is(Op::Buffer)) return {name, storage(node.type())};
    return {name, pointer_type, !node.as<Binding>().aliased};
  }

  void write_function(const Function& function) {
    Values formals;
    for (const auto& formal : function.block.arguments) {
      formals.push_back({text("%operand{}", formals.size()), storage(formal->node.type())});
    }
    printer_.function(function.node.as<Named>().name, Linkage::inlined, formals, region(function.block));
  }

  SsaPrinter::Region region(const Block& block) {
    return [this, &block](const Values& arguments) {
      for (size_t i = 0; i < block.arguments.size(); ++i) values_[block.arguments[i].get()] = {arguments[i]};
      for (const auto& instruction : block.body) {
        if (!instruction->node.is(Op::Extract)) values_[instruction.get()] = write(*instruction);
      }
      return use(block.results);
    };
  }

  /// A lane is extracted where it is used, as most only go into a shuffle.
  Value use(const Instruction* instruction) {
    const UOp& node = instruction->node;
    if (!node.is(Op::Extract)) return values_.at(instruction)[0];
    return cast(printer_.extract(use(instruction->operands[0]), slot_of(node)), storage(node.dtype()).dtype);
  }

  Values use(Parts instructions) {
    Values all;
    for (const Instruction* instruction : instructions) all.push_back(use(instruction));
    return all;
  }

  Values write(const Instruction& instruction) {
    const UOp& node = instruction.node;
    if (node.is(Op::Get)) return {values_.at(instruction.operands[0])[slot_of(node)]};
    if (node.is(Op::Stack)) return {stack(instruction.operands, storage(node.type()).dtype)};
    const Values operands = use(instruction.operands);
    const std::vector<Block>& blocks = instruction.blocks;
    switch (node.op()) {
      case Op::Loop:
        return printer_.loop(operands[0], operands[1], {operands.begin() + 2, operands.end()}, region(blocks[0]));
      case Op::If: return printer_.branch(operands[0], region(blocks[0]), region(blocks[1]));
      case Op::Call: return printer_.call(node[0].as<Named>().name, operands, storage(node.type()));
      case Op::Offset: return {printer_.address(operands[0], storage(node.type()).dtype, operands[1], false)};
      case Op::Words: return {operands[0]};
      case Op::Prefetch:
        printer_.prefetch(printer_.address(operands[0], storage(node[0].type()).dtype, operands[1], false));
        return {};
      case Op::Load:
      case Op::Store: return access(node, operands);
      default: return {is_elementwise(node.op()) ? elementwise(node, operands) : plain(node, operands)};
    }
  }

  Value plain(const UOp& node, const Values& operands) {
    const Type type = storage(node.type());
    switch (node.op()) {
      case Op::Const: return printer_.constant(type, {node.as<Literal>().bits});
      case Op::Lanes: return printer_.constant(type, count_to<Bits>(type.lanes));
      case Op::Place: return cast(node.as<Position>().kind == Position::core_id ? core_id_ : core_count_, type.dtype);
      case Op::Scratch: {
        const Bits offset = std::ranges::find(program_.scratch, node, &std::pair<UOp, int64_t>::first)->second;
        return printer_.address(scratch_, u8, printer_.constant(i64, {offset}), true);
      }
      case Op::Splat:
        if (node[0].is(Op::Const)) return printer_.constant(type, {node[0].as<Literal>().bits});
        return printer_.splat(cast(operands[0], type.dtype), type.lanes);
      case Op::Swap: return printer_.shuffle(operands[0], operands[1], node.as<Permutation>().axes);
      default: return parameter(node);
    }
  }

  template <class Number>
  static std::vector<Number> count_to(size_t count) {
    std::vector<Number> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  /// Lanes of two vectors are one shuffle.
  Value stack(Parts parts, DType dtype) {
    std::vector<const Instruction*> vectors;
    std::vector<int> picks;
    for (const Instruction* part : parts) {
      if (!part->node.is(Op::Extract) || part->node[0].type() != parts[0]->node[0].type()) break;
      const auto position = std::ranges::find(vectors, part->operands[0]) - vectors.begin();
      if (position == std::ssize(vectors)) vectors.push_back(part->operands[0]);
      picks.push_back(static_cast<int>(position) * part->node[0].lanes() + slot_of(part->node));
    }
    if (picks.size() == parts.size() && vectors.size() <= 2) {
      return printer_.shuffle(use(vectors.front()), use(vectors.back()), picks);
    }
    Values scalars = use(parts);
    for (Value& scalar : scalars) scalar = cast(scalar, dtype);
    return printer_.stack(scalars);
  }

  static std::string_view by_kind(DType dtype, std::string_view of_float, std::string_view of_signed,
                                  std::string_view of_unsigned) {
    return is_float(dtype) ? of_float : is_signed(dtype) ? of_signed : of_unsigned;
  }

  Value cast(const Value& value, DType to) {
    const DType from = value.type.dtype;
    const Type type(to, value.type.lanes);
    if (is_float(from) && !is_float(to)) return printer_.convert(is_signed(to) ? "fptosi" : "fptoui", type, value);
    if (is_float(to) && !is_float(from)) return printer_.convert(is_signed(from) ? "sitofp" : "uitofp", type, value);
    if (size_of(to) == size_of(from)) return {value.name, type};
    const bool widens = size_of(to) > size_of(from);
    return printer_.convert(
        widens ? by_kind(from, "fpext", "sext", "zext") : by_kind(from, "fptrunc", "trunc", "trunc"), type, value);
  }

  /// No float instruction has a fast-math flag, so LLVM neither fuses nor reorders them.
  static std::string_view opcode(Op op, DType dtype) {
    const bool real = is_float(dtype), index = dtype == index_type;
    switch (op) {
      case Op::Neg: return "fneg";
      case Op::Sqrt: return "sqrt";
      case Op::Fma: return "fma";
      case Op::Add: return real ? "fadd" : index ? "add nsw" : "add";
      case Op::Sub: return real ? "fsub" : index ? "sub nsw" : "sub";
      case Op::Mul: return real ? "fmul" : index ? "mul nsw" : "mul";
      case Op::Div: return by_kind(dtype, "fdiv", "sdiv", "udiv");
      case Op::Rem: return by_kind(dtype, "frem", "srem", "urem");
      case Op::And: return "and";
      case Op::Or: return "or";
      case Op::Xor: return "xor";
      case Op::ShiftLeft: return "shl";
      case Op::ShiftRight: return is_signed(dtype) ? "ashr" : "lshr";
      case Op::Less: return by_kind(dtype, "fcmp olt", "icmp slt", "icmp ult");
      case Op::LessEqual: return by_kind(dtype, "fcmp ole", "icmp sle", "icmp ule");
      case Op::Equal: return real ? "fcmp oeq" : "icmp eq";
      default: return "select";
    }
  }

  /// In as few bits as the bounds allow, which for a division is much the faster.
  Value divide_indices(const UOp& node, const Value& x, const Value& y) {
    const DType narrow = divides_naturals(node) ? unsigned_of_size(size_of(program_.index)) : program_.index;
    const Values operands{cast(x, narrow), cast(y, narrow)};
    return cast(printer_.compute(opcode(node.op(), narrow), operands[0].type, operands), x.type.dtype);
  }

  Value elementwise(const UOp& node, const Values& operands) {
    const Type type = storage(node.type());
    const DType dtype = node.sources().back().dtype();
    const Value &x = operands.front(), &y = operands.back();
    const auto apply = [&](Op op, const Values& to) {
      return printer_.compute(opcode(op, dtype), {is_comparison(op) ? bool_ : type.dtype, type.lanes}, to);
    };
    if (dtype == index_type && (node.is(Op::Div) || node.is(Op::Rem))) return divide_indices(node, x, y);
    switch (node.op()) {
      case Op::Cast:
      case Op::Truncate: return cast(x, type.dtype);
      case Op::Bitcast:
        return is_float(x.type.dtype) == is_float(type.dtype) ? cast(x, type.dtype)
                                                              : printer_.convert("bitcast", type, x);
      case Op::Neg: return is_float(dtype) ? apply(Op::Neg, {x}) : apply(Op::Sub, {printer_.constant(type, {0}), x});
      case Op::Not: return apply(Op::Xor, {x, printer_.constant(type, {~Bits{0}})});
      case Op::Max: return apply(Op::Where, {apply(Op::Less, {y, x}), x, y});
      case Op::Min: return apply(Op::Where, {apply(Op::Less, {x, y}), x, y});
      default: return apply(node.op(), operands);
    }
  }

  Values access(const UOp& node, const Values& operands) {
    const Type type = node.is(Op::Load) ? storage(node.type()) : operands[2].type;
    const auto perform = [&](const std::optional<Value>& mask) -> Values {
      const Value pointer = printer_.address(operands[0], type.dtype, operands[1], !mask);
      if (node.is(Op::Load)) return {printer_.load(type, pointer, mask)};
      printer_.store(operands[2], pointer, mask);
      return {};
    };
    const Value& mask = operands.back();
    if (mask.type.lanes > 1) return perform(mask);
    const auto whole = [&](const Values&) {
      return node[1].lanes() > 1 ? perform(printer_.constant({bool_, type.lanes}, {1})) : perform({});
    };
    if (equals(node.sources().back(), 1)) return whole({});
    return printer_.branch(mask, whole, [&](const Values&) {
      return node.is(Op::Load) ? Values{printer_.constant(type, {0})} : Values{};
    });
  }

  const Program& program_;
  SsaPrinter& printer_;
  const Value core_id_{"%core_id", i32}, core_count_{"%core_count", i32}, scratch_{"%scratch", pointer_type, true};
  /// A loop has one for each carried value, and an effect none.
  std::unordered_map<const Instruction*, Values> values_;
};

}  // namespace

std::optional<std::string> SsaPrinter::digits(DType dtype, Bits bits) {
  if (dtype == bool_) return bits != 0 ? "true" : "false";
  const int unused = 64 - 8 * size_of(dtype);
  if (!is_float(dtype)) return std::to_string(static_cast<int64_t>(bits << unused) >> unused);
  const auto value = to_scalar(bits, dtype).as<double>();
  if (!std::isfinite(value)) return {};
  std::string shortest = text("{}", value);
  if (shortest.find('.') == std::string::npos) shortest.insert(std::min(shortest.find('e'), shortest.size()), ".0");
  return shortest;
}

SsaPrinter::Value SsaPrinter::fresh(Type type, std::string_view stem) { return {text("%{}{}", stem, named_++), type}; }

std::string render_ssa(const Program& program, SsaPrinter& printer) {
  SsaWalker(program, printer).write_program();
  return printer.source();
}

}  // namespace mind::codegen
