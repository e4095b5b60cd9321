// Random scalar expressions, and a plain evaluator of them and of small kernels that knows nothing of their bounds.
#pragma once

#include <map>

#include "property/random.h"
#include "uop/uop.h"

namespace mind::property {

/// A value for each variable.
class Point {
 public:
  /// Effects and tuples give 0. Throws if a node leaves its bounds.
  uop::Bits value(const uop::UOp& node);

  /// Operands, Symbols, Ranges and Carried values.
  uop::UOpMap<uop::Bits> variables;
  /// What has been stored, by address. Loads are of another memory, which holds each address plus one.
  std::map<uop::Bits, uop::Bits> stored;

 private:
  uop::Bits compute(const uop::UOp& node);
  std::vector<uop::Bits> items(const uop::UOp& node);
  std::vector<uop::Bits> run_loop(const uop::UOp& loop);
};

class Expressions {
 public:
  explicit Expressions(uint64_t seed);

  uop::UOp constant(DType dtype);
  uop::UOp any(DType dtype, int depth = 2);
  /// In Symbols, and in Ranges whose extents may be symbolic or depend on other ranges.
  uop::UOp index(int depth);

  /// Values for the variables of `root`, with every range inside its loop.
  Point point(const uop::UOp& root);

  Random random;

 private:
  uop::UOp divisor();
  uop::UOp reshaped(const uop::UOp& position);

  uop::UOps symbols_, ranges_;
};

}  // namespace mind::property
