#include "uop/evaluate.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "mind/error.h"
#include "support/fork_safe_mutex.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/math/expand.h"
#include "uop/rewrite.h"

namespace mind::uop {
namespace {

static_assert(std::endian::native == std::endian::little, "the low bytes of Bits must be the element");

template <class F>
F real(Bits bits) {
  return std::bit_cast<F>(static_cast<std::conditional_t<sizeof(F) == 4, uint32_t, uint64_t>>(bits));
}
Bits bits_of(float value) { return std::bit_cast<uint32_t>(value); }
Bits bits_of(double value) { return std::bit_cast<uint64_t>(value); }
Bits bits_of(bool value) { return value ? 1 : 0; }

/// Drops the bits beyond the type's width, and extends what is left.
Bits wrap(Bits bits, DType dtype) {
  const int spare = dtype == bool_ ? 63 : 64 - size_of(dtype) * 8;
  return is_signed(dtype) ? static_cast<Bits>(static_cast<int64_t>(bits << spare) >> spare) : bits << spare >> spare;
}

[[noreturn]] void not_primitive(Op op) { support::fail<Error>("internal error: cannot evaluate {}", name_of(op)); }

template <class T>
Bits convert(T value, DType result) {
  if (result == bool_) return bits_of(value != 0);
  if (result == f32) return bits_of(static_cast<float>(value));
  if (result == f64) return bits_of(static_cast<double>(value));
  if constexpr (std::is_floating_point_v<T>) {
    // Out of range, Truncate's result is never used; it must only not be undefined here.
    if (!(value >= T(-0x1p63) && value < T(0x1p64))) return 0;
    return wrap(value < 0 ? static_cast<Bits>(static_cast<int64_t>(value)) : static_cast<Bits>(value), result);
  } else {
    return wrap(static_cast<Bits>(value), result);
  }
}

template <class F>
Bits float_step(Op op, DType result, F a, F b, F c) {
  switch (op) {
    case Op::Neg: return bits_of(-a);
    case Op::Sqrt: return bits_of(std::sqrt(a));
    case Op::Cast:
    case Op::Truncate: return convert(a, result);
    case Op::Add: return bits_of(a + b);
    case Op::Sub: return bits_of(a - b);
    case Op::Mul: return bits_of(a * b);
    case Op::Div: return bits_of(a / b);
    case Op::Less: return bits_of(a < b);
    case Op::LessEqual: return bits_of(a <= b);
    case Op::Equal: return bits_of(a == b);
    case Op::Fma: return bits_of(std::fma(a, b, c));
    default: not_primitive(op);
  }
}

/// `I` is int64_t or uint64_t. Whatever can overflow is done on the unsigned bits.
template <class I>
Bits integer_step(Op op, DType result, Bits x, Bits y, Bits z) {
  const auto a = static_cast<I>(x), b = static_cast<I>(y);
  const bool by_minus_one = std::is_signed_v<I> && y == ~Bits{0};
  switch (op) {
    case Op::Cast: return convert(a, result);
    case Op::Neg: return wrap(-x, result);
    case Op::Not: return wrap(~x, result);
    case Op::Add: return wrap(x + y, result);
    case Op::Sub: return wrap(x - y, result);
    case Op::Mul: return wrap(x * y, result);
    case Op::Fma: return wrap(x * y + z, result);
    case Op::Div: return b == 0 ? 0 : wrap(by_minus_one ? -x : static_cast<Bits>(a / b), result);
    case Op::Rem: return b == 0 || by_minus_one ? 0 : static_cast<Bits>(a % b);
    case Op::Max: return a < b ? y : x;
    case Op::Min: return a < b ? x : y;
    case Op::And: return x & y;
    case Op::Or: return x | y;
    case Op::Xor: return x ^ y;
    case Op::ShiftLeft: return wrap(x << (y & 63), result);
    case Op::ShiftRight: return static_cast<Bits>(a >> (y & 63));
    case Op::Less: return bits_of(a < b);
    case Op::LessEqual: return bits_of(a <= b);
    case Op::Equal: return bits_of(a == b);
    default: not_primitive(op);
  }
}

Bits step(Op op, DType result, DType source, Bits a, Bits b, Bits c) {
  if (op == Op::Where) return a != 0 ? b : c;
  if (op == Op::Bitcast) return wrap(a, result);
  if (source == f32) return float_step(op, result, real<float>(a), real<float>(b), real<float>(c));
  if (source == f64) return float_step(op, result, real<double>(a), real<double>(b), real<double>(c));
  return is_signed(source) ? integer_step<int64_t>(op, result, a, b, c) : integer_step<uint64_t>(op, result, a, b, c);
}

Bits cast_bits(Bits bits, DType from, DType to) {
  if (from == to) return bits;
  if (is_primitive(Op::Cast, to, from)) return step(Op::Cast, to, from, bits, 0, 0);
  // Expanding a conversion takes a thousand times as long as running it. It also makes constants, so it holds no lock.
  static support::ForkSafeMutex& mutex = *new support::ForkSafeMutex;
  static auto& conversions = *new std::map<std::pair<DType, DType>, Evaluator>;
  std::unique_lock<std::mutex> lock(mutex);
  if (!conversions.contains({from, to})) {
    lock.unlock();
    Evaluator conversion({cast(operand(from, 0), to)});
    lock.lock();
    conversions.try_emplace({from, to}, std::move(conversion));
  }
  return conversions.at({from, to})({&bits, 1})[0];
}

}  // namespace

Evaluator::Evaluator(const UOps& expressions) {
  const UOp root = expand_all(tuple(expressions));
  UOpMap<size_t> place;
  for (const UOp& node : topological_order(root)) {
    if (node == root) break;
    const size_t target = place[node] = registers_.size();
    registers_.push_back(node.is(Op::Const) ? node.as<Literal>().bits : 0);
    if (node.is(Op::Operand)) {
      inputs_.emplace_back(target, slot_of(node));
    } else if (node.is(Op::Symbol)) {
      inputs_.emplace_back(target, node.as<Variable>().slot);
    } else if (!node.is(Op::Const)) {
      if (!is_elementwise(node.op())) not_primitive(node.op());
      const auto source = [&](size_t i) { return place.at(node[std::min(i, node.sources().size() - 1)]); };
      steps_.push_back({node.op(), node.dtype(), node[0].dtype(), target, source(0), source(1), source(2)});
    }
  }
  for (const UOp& expression : root.sources()) outputs_.push_back(place.at(expression));
  results_.resize(outputs_.size());
}

std::span<const Bits> Evaluator::operator()(std::span<const Bits> inputs) {
  for (const auto& [target, slot] : inputs_) registers_[target] = inputs[slot];
  for (const auto& [op, result, source, target, a, b, c] : steps_) {
    registers_[target] = step(op, result, source, registers_[a], registers_[b], registers_[c]);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) results_[i] = registers_[outputs_[i]];
  return results_;
}

int64_t evaluate(const UOp& extent, std::span<const int64_t> symbols) {
  // Plans come here on every run. An extent is a few nodes deep, and cheaper to walk than to flatten.
  if (const auto value = integer_of(extent)) return *value;
  if (extent.is(Op::Symbol)) return symbols[extent.as<Variable>().slot];
  const auto source = [&](size_t i) { return i < extent.sources().size() ? evaluate(extent[i], symbols) : 0; };
  const int64_t a = source(0), b = source(1);
  if (extent.is(Op::FloorDiv) || extent.is(Op::Mod)) {
    if (b == 0) return 0;
    const int64_t quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    return extent.is(Op::Mod) ? a - quotient * b : quotient;
  }
  return static_cast<int64_t>(step(extent.op(), extent.dtype(), extent[0].dtype(), a, b, source(2)));
}

Bits to_bits(Scalar value, DType dtype) {
  return cast_bits(value.dtype() == f64 ? bits_of(value.as<double>()) : value.as<Bits>(), value.dtype(), dtype);
}

Scalar to_scalar(Bits bits, DType dtype) {
  if (is_float(dtype)) return real<double>(cast_bits(bits, dtype, f64));
  if (dtype == bool_) return bits != 0;
  return dtype == u64 ? Scalar(bits) : Scalar(static_cast<int64_t>(bits));
}

Bits read_element(const void* array, DType dtype, int64_t position) {
  const auto read = [&]<class T>(T element) {
    std::memcpy(&element, static_cast<const T*>(array) + position, sizeof(T));
    return wrap(element, dtype);
  };
  switch (size_of(dtype)) {
    case 1: return read(uint8_t{});
    case 2: return read(uint16_t{});
    case 4: return read(uint32_t{});
    default: return read(uint64_t{});
  }
}

void write_element(void* array, DType dtype, int64_t position, Bits bits) {
  std::memcpy(static_cast<char*>(array) + position * size_of(dtype), &bits, size_of(dtype));
}

}  // namespace mind::uop
