// What LLVM IR and MLIR have in common: a kernel as typed operations on values that are assigned once.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/program.h"

namespace mind::codegen {

/// Spells single operations in one language. Types are those of the machine: none is an index or a small float.
class SsaPrinter {
 public:
  static constexpr DType pointer_type = uop::void_type;

  struct Value {
    std::string name;
    uop::Type type;
    /// Of a function's parameter: no other pointer reaches the memory that this one does.
    bool restricted = false;
  };
  using Values = std::vector<Value>;
  /// Prints a nested block, given its arguments, and returns its results.
  using Region = std::function<Values(const Values&)>;
  enum class Linkage : uint8_t { exported, separate, inlined };

  virtual ~SsaPrinter() = default;
  virtual std::string source() const = 0;

  /// Each lane's bits, or one pattern for all.
  virtual Value constant(uop::Type type, const std::vector<uop::Bits>& lanes) = 0;
  /// `opcode` is LLVM's name for an elementwise instruction or intrinsic: `add nsw`, `fcmp olt`, `fma`.
  virtual Value compute(std::string_view opcode, uop::Type type, const Values& operands) = 0;
  virtual Value convert(std::string_view opcode, uop::Type type, const Value& value) = 0;

  virtual Value splat(const Value& scalar, int lanes) = 0;
  virtual Value stack(const Values& scalars) = 0;
  virtual Value extract(const Value& vector, int lane) = 0;
  /// `picks` counts through the lanes of `left` and then of `right`, which have one type.
  virtual Value shuffle(const Value& left, const Value& right, const std::vector<int>& picks) = 0;

  /// A vector of positions gives a vector of pointers. `inside` promises that they are within the memory.
  virtual Value address(const Value& base, DType element, const Value& position, bool inside) = 0;
  /// A mask is a vector, and a vector of pointers needs one.
  virtual Value load(uop::Type type, const Value& pointer, const std::optional<Value>& mask) = 0;
  virtual void store(const Value& value, const Value& pointer, const std::optional<Value>& mask) = 0;
  /// For reading, into the level-2 cache.
  virtual void prefetch(const Value& pointer) = 0;

  virtual Values branch(const Value& condition, const Region& then, const Region& otherwise) = 0;
  /// `body` gets the counter, and then the carried values.
  virtual Values loop(const Value& start, const Value& stop, const Values& initial, const Region& body) = 0;
  virtual Values call(const std::string& name, const Values& arguments, std::optional<uop::Type> result) = 0;
  virtual void function(const std::string& name, Linkage linkage, const Values& parameters, const Region& body) = 0;

 protected:
  /// Digits that both languages read back as these bits. Nothing for an infinity or a NaN.
  static std::optional<std::string> digits(DType dtype, uop::Bits bits);
  Value fresh(uop::Type type, std::string_view stem = "t");

 private:
  int named_ = 0;
};

/// Prints the program's functions, its body with a parameter for each slot, and an entry that unpacks the slots.
std::string render_ssa(const Program& program, SsaPrinter& printer);

}  // namespace mind::codegen
