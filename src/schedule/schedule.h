// From a tensor graph to an ordered list of kernels, and a place in memory for every value between them.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::schedule {

/// An input whose memory an output may take, if the caller turns out to have no more use for it.
struct Donation {
  int input, output;
};

/// What to compute: tensor graphs whose leaves are Inputs, Numbers and Symbols.
struct Request {
  uop::UOps inputs;  // by slot
  uop::UOps outputs;
  std::vector<Donation> donations = {};
  /// The inputs that are likely to hold the same values from one run to the next, as a model's weights do.
  std::vector<int> weights = {};
  /// Only for a runtime that reports on its kernels.
  uop::UOpMap<uop::Label> labels = {};
};

/// The first ones are the request's inputs. Those and the outputs are dense and row-major.
struct Array {
  DType dtype;
  uop::UOp elements;
  /// Of an intermediate, in the arena. The caller provides inputs and outputs.
  std::optional<int64_t> offset = {};
  /// Of an output that may safely be written over this input.
  std::optional<int> donor = {};
  /// Of an intermediate that depends on weights alone. Its offset is among those that are kept between runs.
  bool kept = false;
};

/// A node of the scheduled graph that a kernel leaves in memory.
struct Result {
  uop::UOp node;
  int array;
  /// In elements, for each axis of the node.
  uop::UOps strides;
  /// Why it is not computed where it is read.
  const char* reason;
  /// False if the elements that nothing reads may be left out.
  bool is_whole = true;
  /// Whether a later kernel changes it, so that the node's readers don't find it here.
  bool is_copy = false;
};

/// Slots are the kernel's own, so that equal work in different places is the same node, and is compiled once.
/// The body of a user's kernel is a Foreign node on Buffers, Numbers and the request's Symbols.
struct Kernel {
  uop::UOp body;
  std::vector<int> arrays;   // for each Buffer slot
  std::vector<int> numbers;  // for each Number slot, the request's
  uop::UOps symbols;         // likewise
  /// Bool arrays, to be tested in order, and what each must hold for the kernel to run. They are among `arrays` too.
  std::vector<std::pair<int, bool>> guard = {};
  /// Whether it only copies its first array to its second, and so has nothing to do once they are the same memory.
  bool copies = false;
  std::vector<Result> results = {};
};

struct Schedule {
  std::vector<Array> arrays;
  std::vector<Kernel> kernels;
  std::vector<int> outputs;  // arrays; they may repeat, and may be inputs
  int64_t arena_bytes = 0, kept_bytes = 0;
  /// The kernels before this one write the kept arrays, and need to run only when a weight has changed.
  size_t steady = 0;
  /// The kernels from this one on may write over inputs, so a run must not stop between them.
  size_t commit = 0;
};

/// Is shown the graph after each pass.
using Observer = std::function<void(std::string_view pass, const uop::UOp& graph)>;

Schedule schedule(const Request& request, const uop::Target& target, const Observer& observe = {});

}  // namespace mind::schedule
