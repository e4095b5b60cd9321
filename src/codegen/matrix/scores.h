// An Attention's operands as one workgroup sees them, and what its masks do to a block of scores.
#pragma once

#include "codegen/matrix/copy.h"
#include "codegen/matrix/unit.h"
#include "uop/attend.h"

namespace mind::codegen {

/// A query and a key.
struct Pair {
  uop::UOp query, key;
};

class AttentionViews {
 public:
  explicit AttentionViews(uop::UOp attention) : node_(std::move(attention)) {}

  const uop::Attending& form() const { return node_.as<uop::Attending>(); }
  bool has(size_t source) const { return node_[source].is(uop::Op::Each); }
  const uop::UOp& body(size_t source) const { return node_[source][1]; }
  const uop::UOp& axis(size_t source, int number) const { return node_[source][0][number]; }
  const uop::UOp& extent(size_t source, int number) const { return axis(source, number)[0]; }
  int64_t width(size_t source) const { return extent(source, 4).bounds().max; }
  const uop::UOp& scale() const { return node_[uop::attend::scale]; }

  /// `head` has the places in the batch, among the key heads, and in the group.
  Places places(size_t source, const uop::UOps& head) const;
  /// A value or a Store, masked beyond the ends of the last two axes.
  uop::UOp at(size_t source, const uop::UOps& head, const uop::UOp& row, const uop::UOp& column) const;

  /// Of the keys in use.
  uop::UOp end(const uop::UOps& head) const;
  /// The query sees no key from here on.
  uop::UOp reach(const uop::UOps& head, const uop::UOp& query) const;

  /// Of `rows` rows at a time.
  TileCopy copy(size_t source, const uop::UOps& head, int64_t rows, const uop::Target& target) const;

 private:
  uop::UOp node_;
};

/// Scores in a team's registers.
class Scores {
 public:
  /// `corner` is the block's first pair. Its rows are keys if `by_keys`, and else queries.
  Scores(Script& script, const AttentionViews& views, const Sums& sums, uop::UOps head, Pair corner, bool by_keys);

  /// Makes each hidden score minus infinity, and adds a mask of floats.
  void apply_masks() const;
  /// Is positive. A weight is then 2 to the power of a score times this, less its query's shift.
  uop::UOp exponent_scale() const;
  /// Times its factor of dropout.
  uop::UOp dropped(int64_t sum, const uop::UOp& value) const;

 private:
  Pair pair(int64_t sum) const;
  bool scales_first() const;
  void change(const std::function<uop::UOp(const Pair&, const uop::UOp& score)>& to) const;

  Script& script_;
  const AttentionViews& views_;
  const Sums& sums_;
  uop::UOps head_;
  Pair corner_;
  bool by_keys_;
};

}  // namespace mind::codegen
