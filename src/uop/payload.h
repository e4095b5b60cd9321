// What a node holds besides its sources. `fields` serves hashing and printing.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "uop/intrinsic.h"
#include "uop/target.h"
#include "uop/type.h"

namespace mind::uop {

struct Literal {
  Bits bits;
  auto fields() const { return std::tie(bits); }
};

struct Slot {
  int index;
  auto fields() const { return std::tie(index); }
};

/// Where a node came from, in the user's terms.
struct Label {
  /// The operation of all that `grad` makes.
  static constexpr const char* gradient = "gradient";

  std::string operation, module;
  /// Of a weight, or of a program's input or output.
  std::string name = {};
  /// Whether the module was stated, and is no guess.
  bool is_scoped = false;
};

struct Serial {
  uint64_t number;
  /// Of that tensor, for a runtime that reports on its kernels. It is no part of the node's identity.
  std::shared_ptr<const Label> label = {};
  auto fields() const { return std::tie(number); }
};

struct Variable {
  std::string name;
  int slot;
  int64_t min, max;
  auto fields() const { return std::tie(name, slot, min, max); }
};

/// Whatever a Value stands for. Two are never equal, whatever they contain.
struct Object {
  Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  const uint64_t serial;
};

struct Identity {
  std::shared_ptr<Object> object;
  auto fields() const { return std::tie(object->serial); }
};

struct Along {
  int axis;
  auto fields() const { return std::tie(axis); }
};

struct Permutation {
  std::vector<int> axes;
  auto fields() const { return std::tie(axes); }
};

struct Stride {
  int axis;
  int64_t step;
  auto fields() const { return std::tie(axis, step); }
};

struct Sliding {
  int axis;
  int64_t size, stride, dilation;
  auto fields() const { return std::tie(axis, size, stride, dilation); }
};

struct Update {
  int axis;
  /// `place` replaces too, and promises that no two indices are equal.
  enum Kind : uint8_t { add, replace, place } kind;
  auto fields() const { return std::tie(axis, kind); }
};

struct Routine {
  enum class Passing : uint8_t { value, read, written };
  std::string name;
  /// In the device's language, with an entry called `name`. If it is empty, the function at `address` is called.
  std::string source;
  uint64_t address;
  std::vector<Passing> passing;
  /// The address of a support::Effect, which then stands in for both.
  uint64_t effect = 0;
  auto fields() const { return std::tie(name, source, address, passing, effect); }
};

/// Which of the orders of uop/order.h a Reduce follows.
struct Order {
  enum Kind : uint8_t { blocked, sequential } kind;
  auto fields() const { return std::tie(kind); }
};

struct Precision {
  /// A matrix unit may round the factors to this type, if it is a small float.
  DType factors;
  /// Set by the scheduler, which then gives the factors that type. The order of summation is the unit's own.
  bool on_matrix_unit = false;
  auto fields() const { return std::tie(factors, on_matrix_unit); }
};

struct Attending {
  enum Pass : uint8_t { forward, query_gradient, key_gradients } pass;
  bool causal;
  DType result;
  auto fields() const { return std::tie(pass, causal, result); }
};

struct Named {
  std::string name;
  std::vector<int64_t> attributes = {};
  auto fields() const { return std::tie(name, attributes); }
};

struct Binding {
  int slot;
  bool written = false;
  /// May be the same memory as another buffer of the kernel, which then reads each element before it writes it.
  bool aliased = false;
  /// Is a weight: what is made of it alone can be kept from one launch to the next.
  bool steady = false;
  auto fields() const { return std::tie(slot, written, aliased, steady); }
};

/// `registers` take only constant addresses.
enum class Space : uint8_t { thread, workgroup, registers };

struct Allocation {
  int id;
  Space space;
  int64_t elements;  // in each slot
  /// With two, the next copy is made while this one is read.
  int slots = 1;
  int alignment = 64;  // in bytes
  auto fields() const { return std::tie(id, space, elements, slots, alignment); }
};

struct Run {
  int first, count;
  bool written;
  auto fields() const { return std::tie(first, count, written); }
};

/// What a loop's iterations mean, which decides the transforms that are legal.
enum class Role : uint8_t {
  parallel,  ///< independent of each other
  ordered,   ///< each follows the last
  product,   ///< ordered, and a chain of fused multiply-adds that zeros may lengthen
  tree,      ///< the leaves of a butterfly
};

/// How a loop's iterations are run. `shard` spreads them over cores, or over a grid's blocks.
enum class Mode : uint8_t { serial, peeled, unrolled, vector, shard, thread_x, thread_y };

struct Axis {
  int id;
  Role role = Role::parallel;
  Mode mode = Mode::serial;
  auto fields() const { return std::tie(id, role, mode); }
};

struct Position {
  enum Kind : uint8_t { core_id, core_count, block, thread_x, thread_y } kind;
  int64_t max;
  auto fields() const { return std::tie(kind, max); }
};

struct Nothing {
  static auto fields() { return std::tuple(); }
};

using Payload =
    std::variant<Nothing, Literal, Slot, Serial, Variable, Identity, Along, Permutation, Stride, Sliding, Order, Named,
                 Binding, Allocation, Axis, Position, Update, Routine, Precision, Attending, Run, TileBox, Intrinsic>;

uint64_t hash_of(const Payload& payload);

}  // namespace mind::uop
