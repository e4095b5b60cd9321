#include "tensor/signature.h"

#include <algorithm>

#include "tensor/check.h"
#include "tensor/thread_state.h"
#include "tensor/trace.h"
#include "uop/build.h"

namespace mind::detail {
namespace {

using namespace uop;

/// Of a Dim that a caller passes. A symbolic one has escaped from its trace, which `extent` reports.
int64_t passed_value(const Dim& dim) { return dim.is_symbolic() ? Access::extent(dim).bounds().max : dim.value(); }

/// Appends the place of each tensor's first mention among them.
void append_first_places(const std::vector<Tensor>& tensors, std::vector<uint64_t>& words) {
  const size_t count = tensors.size(), start = words.size();
  words.resize(start + 2 * count);
  const std::span<uint64_t> first(words.data() + start, count), order(words.data() + start + count, count);
  const auto identity = [&](uint64_t place) { return Access::state(tensors[place]).get(); };
  for (size_t place = 0; place < count; ++place) order[place] = place;
  std::ranges::sort(order, {}, [&](uint64_t place) { return std::pair(identity(place), place); });
  for (size_t i = 0; i < count; ++i) {
    first[order[i]] = i > 0 && identity(order[i]) == identity(order[i - 1]) ? first[order[i - 1]] : order[i];
  }
  words.resize(start + count);
}

}  // namespace

Signatures::Signatures(const JitOptions& options) {
  // An empty axis gets a trace of its own, so that operations may count on there being an element.
  for (const auto& [argument, axis, max, min, name] : options.dynamic) add(name, {argument, axis, min, max, 0}, 1);
  for (const auto& [argument, max, min, name] : options.dynamic_dims) {
    add(name.empty() ? support::text("dim{}", argument) : name, {argument, std::nullopt, min, max, 0}, 0);
  }
}

void Signatures::add(const std::string& name, Mention mention, int64_t least_symbolic) {
  if (mention.min < 0 || mention.min > mention.max || mention.max > int64_t{1} << 40) {
    fail<ShapeError>("jit: dynamic extent '{}' cannot have the bounds {} to {}", name, mention.min, mention.max);
  }
  mention.slot = std::ranges::find(variables_, name, &Variable::name) - variables_.begin();
  if (mention.slot == variables_.size()) {
    variables_.push_back({name, static_cast<int>(mention.slot), std::max(mention.min, least_symbolic), mention.max});
  }
  mentions_.push_back(mention);
}

int64_t Signatures::value_of(const Mention& mention, const Flat& arguments) const {
  const std::string& name = variables_[mention.slot].name;
  const int argument = mention.argument;
  if (!mention.axis) {
    if (argument >= 0 && argument < std::ssize(arguments.dims)) return passed_value(arguments.dims[argument]);
    fail<ShapeError>("jit: Dim {} is dynamic, but the function takes {}", argument, arguments.dims.size());
  }
  if (argument < 0 || argument >= std::ssize(arguments.tensors)) {
    fail<ShapeError>("jit: dynamic axis '{}' is of tensor {}, but there are {}", name, argument,
                     arguments.tensors.size());
  }
  const UOp value = graph_of(arguments.tensors[argument]);
  const int axis = *mention.axis, rank = value.rank();
  if (axis < -rank || axis >= rank) {
    fail<ShapeError>("jit: tensor {} has no axis {} to be dynamic axis '{}'", argument, axis, name);
  }
  return value.shape()[axis < 0 ? axis + rank : axis].bounds().max;
}

void Signatures::bind(const Flat& arguments, std::vector<int64_t>& symbols) const {
  symbols.clear();
  for (const Mention& mention : mentions_) {
    const std::string& name = variables_[mention.slot].name;
    const int64_t value = value_of(mention, arguments);
    if (value < mention.min || value > mention.max) {
      fail<ShapeError>("jit: dynamic extent '{}' is {}, outside its bounds {} to {}", name, value, mention.min,
                       mention.max);
    }
    if (mention.slot == symbols.size()) symbols.push_back(value);
    if (symbols[mention.slot] != value) {
      fail<ShapeError>("jit: dynamic extent '{}' is both {} and {}", name, symbols[mention.slot], value);
    }
  }
}

const Variable* Signatures::variable_for(size_t argument, std::optional<int> axis, int rank, int64_t value) const {
  const Variable* found = nullptr;
  for (const Mention& mention : mentions_) {
    const bool same_axis = mention.axis == axis || (axis && mention.axis == *axis - rank);
    if (static_cast<size_t>(mention.argument) == argument && same_axis) found = &variables_[mention.slot];
  }
  return found != nullptr && value >= found->min && found->min < found->max ? found : nullptr;
}

support::Digest Signatures::key_of(const Flat& arguments, std::vector<int64_t>& symbols,
                                   std::vector<uint64_t>& words) const {
  bind(arguments, symbols);
  const auto [grad, training, autocast] = thread_state().modes;
  words = arguments.words;
  words.push_back(uint64_t(autocast.value_or(f32)) * 4 + (grad ? 2 : 0) + (training ? 1 : 0));
  words.insert(words.end(), {arguments.words.size(), arguments.dims.size()});
  for (size_t i = 0; i < arguments.dims.size(); ++i) {
    const int64_t value = passed_value(arguments.dims[i]);
    const bool symbolic = variable_for(i, std::nullopt, 0, value) != nullptr;
    words.insert(words.end(), {uint64_t{symbolic}, symbolic ? 0 : static_cast<uint64_t>(value)});
  }
  auto lock = lock_cells();
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    const UOp& value = Access::state(arguments.tensors[i])->value;
    const Cell& cell = cell_of(value);
    if (cell.trace != 0) throw_escaped();
    const UOps& shape = value.shape();
    words.push_back(reinterpret_cast<uintptr_t>(cell.device));
    words.push_back(shape.size() << 16 | uint64_t(value.dtype()) << 8 | (cell.is_trainable() ? 4 : 0) |
                    (cell.parameter ? 2 : 0) | (cell.number ? 1 : 0));
    for (int axis = 0, rank = static_cast<int>(shape.size()); axis < rank; ++axis) {
      const int64_t extent = shape[axis].bounds().max;
      words.push_back(variable_for(i, axis, rank, extent) != nullptr ? -1 : extent);
    }
  }
  lock.unlock();
  append_first_places(arguments.tensors, words);
  return support::digest(words.data(), words.size() * sizeof(uint64_t));
}

std::vector<UOps> Signatures::shapes_of(const Flat& arguments) const {
  std::vector<UOps> shapes;
  for (const Tensor& tensor : arguments.tensors) {
    UOps shape = graph_of(tensor).shape();
    for (int axis = 0, rank = static_cast<int>(shape.size()); axis < rank; ++axis) {
      const Variable* variable = variable_for(shapes.size(), axis, rank, shape[axis].bounds().max);
      if (variable != nullptr) shape[axis] = make(Op::Symbol, {}, *variable);
    }
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

UOps Signatures::dims_of(const Flat& arguments) const {
  UOps dims;
  for (const Dim& dim : arguments.dims) {
    const Variable* variable = variable_for(dims.size(), std::nullopt, 0, dim.value());
    dims.push_back(variable != nullptr ? make(Op::Symbol, {}, *variable) : index(dim.value()));
  }
  return dims;
}

}  // namespace mind::detail
