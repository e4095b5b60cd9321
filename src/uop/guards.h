// Which nodes of a tensor graph are needed only on one side of a Cond.
#pragma once

#include <vector>

#include "uop/uop.h"

namespace mind::uop {

struct Condition {
  UOp predicate;
  bool holds;
  bool operator==(const Condition&) const = default;
};

/// Outermost first: a predicate has a value only if the conditions before it are met.
using Guard = std::vector<Condition>;

class Guards {
 public:
  /// `order` is the `data_order` of `outputs`.
  Guards(const UOps& order, const UOps& outputs);

  /// The conditions that every use of the node is under.
  const Guard& of(const UOp& node) const;

 private:
  UOpMap<Guard> guards_;
};

/// Whether `narrow` holds only where `wide` does.
bool implies(const Guard& narrow, const Guard& wide);

}  // namespace mind::uop
