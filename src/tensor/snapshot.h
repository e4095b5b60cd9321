// One walk over what is still to be computed. It gives the key of a plan and that plan's arguments, and rewrites
// nothing.
#pragma once

#include "jit/plan.h"
#include "support/hash.h"
#include "tensor/cell.h"
#include "uop/node_table.h"

namespace mind::detail {

class Snapshot {
 public:
  /// Whether the starts of slices become Symbols, so that one plan serves them all. The graph may have none of its own.
  enum class Starts : uint8_t { constant, variable };

  /// The caller holds `lock_cells`. Afterwards the snapshot needs no lock.
  Snapshot(UOps outputs, Starts starts, bool has_labels);

  /// Those given, and then any value that has been computed in passing too often, and should now be kept.
  const UOps& outputs() const { return outputs_; }
  /// The Values that are Inputs, and those that are Numbers, by slot.
  const UOps& inputs() const { return inputs_; }
  const UOps& numbers() const { return numbers_; }
  /// Placeholders leave gaps.
  const exec::Arguments& arguments() const { return arguments_; }

  /// The same for graphs that differ only in their data.
  support::Digest key(const device::Device& device) const;
  exec::Request request() const;

 private:
  /// A node, and where the entries of its sources are listed.
  struct Entry {
    UOp node;
    size_t first_source;
    /// The greatest generation below.
    int age = 0;
  };

  bool has_variable_start(const UOp& node) const;
  /// Those that have entries.
  std::span<const UOp> listed_sources(const UOp& node) const;
  void walk(const UOp& root);
  size_t add(const UOp& node);
  size_t add_definition(Cell& cell);
  void add_label(size_t entry, uop::Label label);

  UOps outputs_, inputs_, numbers_;
  Starts starts_;
  bool has_labels_;
  /// By entry; the innermost operation first.
  std::vector<std::pair<size_t, uop::Label>> labels_;
  exec::Arguments arguments_;
  std::vector<Entry> entries_;
  std::vector<size_t> sources_, roots_;
  uop::NodeTable<size_t> entry_of_;
  std::vector<uint64_t> words_;
};

}  // namespace mind::detail
