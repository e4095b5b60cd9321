// What each elementwise operation computes. The constant folder and the interpreter both come here.
#pragma once

#include <span>
#include <vector>

#include "uop/uop.h"

namespace mind::uop {

/// Scalar expressions in Operands and Symbols, flattened to primitive steps so that they can be run many times.
class Evaluator {
 public:
  explicit Evaluator(const UOps& expressions);

  /// `inputs` is indexed by the slot of each Operand or Symbol. The results last until the next call.
  std::span<const Bits> operator()(std::span<const Bits> inputs);

 private:
  struct Step {
    Op op;
    DType result, source;
    size_t target, a, b, c;
  };
  std::vector<Step> steps_;
  std::vector<std::pair<size_t, int>> inputs_;  // register, slot
  std::vector<size_t> outputs_;
  std::vector<Bits> registers_, results_;
};

/// An extent, given the value of each symbol.
int64_t evaluate(const UOp& extent, std::span<const int64_t> symbols);

/// Converts as Cast does.
Bits to_bits(Scalar value, DType dtype);
Scalar to_scalar(Bits bits, DType dtype);

/// One element of an array in host memory.
Bits read_element(const void* array, DType dtype, int64_t position);
void write_element(void* array, DType dtype, int64_t position, Bits bits);

}  // namespace mind::uop
