// What tells the calls of a traced function apart. A call that finds its recording makes no node here.
#pragma once

#include "mind/jit.h"
#include "support/hash.h"
#include "tensor/cell.h"

namespace mind::detail {

/// Gives each name of a dynamic extent one symbol, with the bounds of its first mention.
class Signatures {
 public:
  /// Throws ShapeError for bounds that make no sense.
  explicit Signatures(const JitOptions& options);

  /// Also gives the value of each symbol. `words` is room to work in. Throws ShapeError.
  support::Digest key_of(const Flat& arguments, std::vector<int64_t>& symbols, std::vector<uint64_t>& words) const;

  /// The arguments' shapes and Dims as the function is to see them, with symbols.
  std::vector<UOps> shapes_of(const Flat& arguments) const;
  UOps dims_of(const Flat& arguments) const;
  /// By slot.
  const std::vector<uop::Variable>& variables() const { return variables_; }

 private:
  /// A dynamic axis of a tensor, or else a dynamic Dim.
  struct Mention {
    int argument;
    std::optional<int> axis;
    int64_t min, max;
    size_t slot;
  };

  void add(const std::string& name, Mention mention, int64_t least_symbolic);
  int64_t value_of(const Mention& mention, const Flat& arguments) const;
  void bind(const Flat& arguments, std::vector<int64_t>& symbols) const;
  /// The variable that stands for an extent of this value, or null if that is part of the signature.
  const uop::Variable* variable_for(size_t argument, std::optional<int> axis, int rank, int64_t value) const;

  std::vector<uop::Variable> variables_;
  std::vector<Mention> mentions_;
};

}  // namespace mind::detail
