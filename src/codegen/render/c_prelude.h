// What a C kernel needs before its entry point: vector types, and small functions for what C has no operator for.
// Each is written once, and only if the kernel uses it.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "uop/type.h"

namespace mind::codegen {

class CPrelude {
 public:
  /// Each function's definition starts with `qualifiers`.
  explicit CPrelude(DType index, std::string_view qualifiers = "static inline")
      : index_(index), qualifiers_(qualifiers) {}
  virtual ~CPrelude() = default;

  const std::string& source() const { return text_; }

  /// A vector of bools has all or none of 32 bits set in each lane. Small floats are their bits.
  virtual std::string type(uop::Type type);
  /// What the type is to C: index types and small floats become integers.
  DType storage(DType dtype) const;

  // Each returns the name of a function.
  std::string splat(uop::Type type);
  std::string select(uop::Type type);
  /// `picks` counts through the lanes of two vectors of this type.
  std::string shuffle(uop::Type type, const std::vector<int>& picks);
  std::string fma(uop::Type type);
  std::string sqrt(uop::Type type);
  std::string bitcast(DType from, DType to);
  std::string infinity(DType dtype);
  std::string extreme(bool greatest, uop::Type type);
  /// (pointer), and (pointer, value)
  std::string load(uop::Type type);
  std::string store(uop::Type type);
  /// The same with a mask last.
  std::string load_masked(uop::Type type);
  std::string store_masked(uop::Type type);
  /// (pointer, indices, mask), and (pointer, indices, value, mask)
  std::string gather(uop::Type type);
  std::string scatter(uop::Type type);

  /// Adds a function, which lacks only its qualifiers and its closing brace.
  void append(const std::string& definition);

 private:
  std::string all_lanes(int lanes);
  /// In the pattern, $F is the function's name, $T the type, $E its element, $N its lanes, $M its mask, $I its
  /// indices and $B an integer type of its size.
  std::string define(std::string_view stem, uop::Type of, const std::string& pattern);

  DType index_;
  std::string_view qualifiers_;
  std::set<std::string> defined_;
  std::vector<std::pair<uop::Type, std::vector<int>>> shuffles_;
  std::string text_;
};

}  // namespace mind::codegen
