#include "codegen/render/c_expression.h"

#include <cmath>

#include "support/format.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/infer.h"
#include "uop/loops.h"

namespace mind::codegen {
namespace {

using namespace uop;
using support::join;
using support::text;

CExpression converted(const std::string& type, const CExpression& value) {
  return {text("({}){}", type, value.at(CExpression::prefix)), CExpression::prefix};
}

std::pair<const char*, CExpression::Binding> operator_of(Op op, bool logical) {
  switch (op) {
    case Op::Add: return {"+", CExpression::sum};
    case Op::Sub: return {"-", CExpression::sum};
    case Op::Mul: return {"*", CExpression::product};
    case Op::Div: return {"/", CExpression::product};
    case Op::Rem: return {"%", CExpression::product};
    case Op::Less: return {"<", CExpression::comparison};
    case Op::LessEqual: return {"<=", CExpression::comparison};
    case Op::Equal: return {"==", CExpression::comparison};
    case Op::And: return {logical ? "&&" : "&", CExpression::other};
    case Op::Or: return {logical ? "||" : "|", CExpression::other};
    case Op::Xor: return {logical ? "!=" : "^", CExpression::other};
    case Op::ShiftLeft: return {"<<", CExpression::other};
    case Op::ShiftRight: return {">>", CExpression::other};
    case Op::Neg: return {"-", CExpression::prefix};
    default: return {logical ? "!" : "~", CExpression::prefix};
  }
}

CExpression applied(Op op, bool logical, const CExpressions& operands) {
  const auto [symbol, binding] = operator_of(op, logical);
  if (operands.size() == 1) return {symbol + operands[0].at(CExpression::atom), binding};
  const bool arithmetic = binding == CExpression::sum || binding == CExpression::product;
  const CExpression::Binding right = binding != CExpression::other ? CExpression::Binding(binding + 1)
                                     : logical && op != Op::Xor    ? CExpression::comparison
                                                                   : CExpression::prefix;
  return {text("{} {} {}", operands[0].at(arithmetic ? binding : right), symbol, operands[1].at(right)), binding};
}

class Writer {
 public:
  Writer(const UOp& node, const CExpressions& operands, CPrelude& prelude)
      : node_(node), operands_(operands), prelude_(prelude), vector_(node.lanes() > 1) {}

  CExpression expression() const {
    switch (node_.op()) {
      case Op::Const: return literal();
      case Op::Cast:
      case Op::Truncate: return cast();
      case Op::Bitcast:
        return vector_ ? converted(type(), operands_[0]) : helper(prelude_.bitcast(node_[0].dtype(), node_.dtype()));
      case Op::Fma: return helper(prelude_.fma(node_.type()));
      case Op::Sqrt: return helper(prelude_.sqrt(node_.type()));
      case Op::Max:
      case Op::Min: return helper(prelude_.extreme(node_.is(Op::Max), node_.type()));
      case Op::Where:
        return vector_ ? helper(prelude_.select(node_.type())) : c_choice(operands_[0], operands_[1], operands_[2]);
      case Op::Splat: return helper(prelude_.splat(node_.type()));
      case Op::Lanes: return lanes([](int lane) { return std::to_string(lane); });
      case Op::Stack: return lanes([&](int lane) { return operands_[lane].text; });
      case Op::Swap: return helper(prelude_.shuffle(node_[0].type(), node_.as<Permutation>().axes));
      case Op::Extract: return {lane_of(operands_[0], slot_of(node_))};
      case Op::Call: return helper(node_[0].as<Named>().name);
      case Op::Load: return load();
      default: return arithmetic();
    }
  }

  std::string store() const {
    const Type stored = node_[2].type();
    const CExpression &value = operands_[2], &mask = operands_[3];
    if (node_[1].lanes() > 1) {
      return c_call(prelude_.scatter(stored), {operands_[0], operands_[1], value, wide_mask()}).text;
    }
    if (node_[3].lanes() > 1) return c_call(prelude_.store_masked(stored), {pointer(), value, mask}).text;
    const std::string statement = stored.lanes > 1 ? c_call(prelude_.store(stored), {pointer(), value}).text
                                                   : text("{} = {}", element().text, value.text);
    return equals(node_[3], 1) ? statement : text("if ({}) {}", mask.text, statement);
  }

 private:
  std::string type() const { return prelude_.type(node_.type()); }
  CExpression helper(const std::string& name) const { return c_call(name, operands_); }
  static std::string lane_of(const CExpression& vector, int lane) {
    return text("{}[{}]", vector.at(CExpression::atom), lane);
  }

  template <class Show>
  CExpression lanes(Show show) const {
    std::string items;
    for (int lane = 0; lane < node_.lanes(); ++lane) items += (lane > 0 ? ", " : "") + show(lane);
    return {text("({}){{{}}}", type(), items)};
  }

  CExpression literal() const {
    const DType dtype = prelude_.storage(node_.dtype());
    const Bits bits = node_.as<Literal>().bits;
    const auto signed_text = [](const std::string& digits) {
      return CExpression{digits, digits[0] == '-' ? CExpression::prefix : CExpression::atom};
    };
    if (dtype == bool_) return {bits != 0 ? "true" : "false"};
    if (is_unsigned(dtype)) return {text("{}{}", bits, dtype == u64 ? "ull" : dtype == u32 ? "u" : "")};
    if (is_signed(dtype)) {
      const auto value = static_cast<int64_t>(bits);
      const char* suffix = node_.dtype() == i64 ? "ll" : "";
      // The least value's digits, before they are negated, would need a wider type.
      const bool least = size_of(dtype) >= 4 && value == bounds_of(dtype).min;
      return least ? CExpression{text("({}{} - 1)", value + 1, suffix)} : signed_text(text("{}{}", value, suffix));
    }
    const auto value = to_scalar(bits, dtype).as<double>();
    if (std::isinf(value)) return signed_text(text("{}{}()", value < 0 ? "-" : "", prelude_.infinity(dtype)));
    if (std::isnan(value)) return {text("{}({:#x})", prelude_.bitcast(unsigned_of_size(size_of(dtype)), dtype), bits)};
    const char* suffix = dtype == f32 ? "f" : "";
    // The shortest digits that read back as these bits.
    const std::string digits = dtype == f32 ? text("{}", static_cast<float>(value)) : text("{}", value);
    return signed_text(digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + suffix);
  }

  CExpression cast() const {
    if (prelude_.storage(node_.dtype()) == prelude_.storage(node_[0].dtype())) return operands_[0];
    return vector_ ? c_call("__builtin_convertvector", {operands_[0], {type()}}) : converted(type(), operands_[0]);
  }

  /// C leaves signed overflow undefined and widens small scalars, so wrapping goes by way of an unsigned type.
  CExpression arithmetic() const {
    const Op op = node_.op();
    const DType dtype = node_[0].dtype();
    const int size = size_of(prelude_.storage(dtype));
    const bool overflows = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg || op == Op::ShiftLeft;
    const bool widened = !vector_ && is_integer(dtype) && size < 4 && !is_comparison(op);
    if (widened ? overflows || op == Op::Not : overflows && is_signed(dtype) && dtype != index_type) {
      CExpressions wide = operands_;
      for (CExpression& operand : wide) {
        operand = converted(prelude_.type({unsigned_of_size(widened ? 4 : size), node_.lanes()}), operand);
      }
      return converted(type(), applied(op, false, wide));
    }
    const CExpression result = applied(op, node_.type() == bool_ && dtype == bool_, operands_);
    return vector_ && is_comparison(op) && size != 4 ? c_call("__builtin_convertvector", {result, {type()}}) : result;
  }

  CExpression element() const { return {text("{}[{}]", operands_[0].text, operands_[1].text)}; }
  CExpression pointer() const { return equals(node_[1], 0) ? operands_[0] : CExpression{"&" + element().text}; }

  CExpression wide_mask() const {
    const bool wide = node_.sources().back().lanes() > 1;
    return wide ? operands_.back() : c_call(prelude_.splat({bool_, node_[1].lanes()}), {operands_.back()});
  }

  CExpression load() const {
    if (node_[1].lanes() > 1) return c_call(prelude_.gather(node_.type()), {operands_[0], operands_[1], wide_mask()});
    if (node_[2].lanes() > 1) return c_call(prelude_.load_masked(node_.type()), {pointer(), operands_[2]});
    const CExpression value = vector_ ? c_call(prelude_.load(node_.type()), {pointer()}) : element();
    return equals(node_[2], 1) ? value : c_choice(operands_[2], value, {vector_ ? text("({}){{0}}", type()) : "0"});
  }

  const UOp& node_;
  const CExpressions& operands_;
  CPrelude& prelude_;
  bool vector_;
};

}  // namespace

CExpression c_call(const std::string& function, const CExpressions& arguments) {
  return {text("{}({})", function, join(arguments, ", ", [](const CExpression& argument) { return argument.text; }))};
}

CExpression c_choice(const CExpression& condition, const CExpression& then, const CExpression& otherwise) {
  constexpr CExpression::Binding least = CExpression::comparison;
  return {text("{} ? {} : {}", condition.at(least), then.at(least), otherwise.at(least)), CExpression::other};
}

CExpression c_expression(const UOp& node, const CExpressions& operands, CPrelude& prelude) {
  return Writer(node, operands, prelude).expression();
}

std::string c_store(const UOp& node, const CExpressions& operands, CPrelude& prelude) {
  return Writer(node, operands, prelude).store();
}

}  // namespace mind::codegen
