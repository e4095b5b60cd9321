// What a Tensor holds.
//
// A Tensor names a TensorState, which `assign` changes. The state holds a Value node, whose Cell is one immutable
// array: first a definition in terms of other Values, and once it is computed, memory. Dropping the definition then
// frees whatever nothing else needs, and every graph that mentions the Value sees the result.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "jit/context.h"
#include "uop/uop.h"

namespace mind::detail {

using uop::UOp;
using uop::UOps;

/// What a model or a program calls a tensor, and the member that it is in.
struct Naming {
  std::string name, module;
};

struct Cell : uop::Object {
  device::Device* device = nullptr;
  /// Which tensor this is to `grad`. A parameter's is the same in all its values.
  uint64_t tensor = serial;
  bool parameter = false;
  /// Whether it depends on a parameter that is not frozen.
  bool tracked = false;
  /// Whether it does so through bools or integers, which pass no gradient.
  bool follows_parameter = false;
  /// The trace whose placeholders it depends on, or 0. A placeholder has no definition, storage or number.
  uint64_t trace = 0;
  /// A C++ number, which kernels take as an argument.
  std::optional<uop::Bits> number;
  /// A strided view of memory that the caller may change. It is never computed itself: see `present`.
  bool live = false;
  /// What the user called, and the NameScope around that call.
  std::string operation;
  std::shared_ptr<const std::string> scope;

  // The rest is guarded by `lock_cells`.
  std::shared_ptr<const Naming> naming;
  UOp definition;
  exec::StoragePtr storage;
  /// How many computations in a row have passed through this value or its sources without keeping them.
  int generation = 0;

  /// Of a tracked value that has been computed: a memento of its definition.
  UOp history;
  /// Of a parameter's value: the memento by which histories refer to it, until the parameter is assigned.
  std::weak_ptr<Cell> memento;
  bool superseded = false;
  /// A memento has no data. It stands for this graph, or else has lost it for this reason.
  UOp recalled;
  const char* lost = nullptr;
  /// Of the leaf that is the history of a copy from another device: the graph of the original.
  UOp original;

  /// The caller holds `lock_cells`.
  uop::Label label() const;
  bool is_trainable() const { return parameter && tracked; }
};

struct TensorState {
  /// Guarded by `lock_cells`.
  UOp value;
  /// The trace that made it, or 0. Any other trace captures it.
  uint64_t trace = 0;
};

/// Held while graphs are walked or cells change, and never while kernels compile or run.
std::unique_lock<std::mutex> lock_cells();

inline Cell& cell_of(const UOp& value) { return static_cast<Cell&>(*value.as<uop::Identity>().object); }

std::shared_ptr<Cell> new_cell(device::Device& device);
UOp value_of(std::shared_ptr<Cell> cell, DType dtype, const UOps& shape);

/// What the library's own counts, rates and fractions are computed in.
DType widest_float(device::Device& device);

/// A cell that is defined by `definition`, on the device of the Values in it, or else on `fallback`.
/// Throws DeviceError, naming `operation`, if they differ, and DTypeError if that device lacks a type in it.
std::shared_ptr<Cell> define(const char* operation, const UOp& definition, device::Device* fallback = nullptr);

}  // namespace mind::detail
