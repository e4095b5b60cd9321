#include "language/hints.h"

#include <algorithm>

#include "mind/error.h"

namespace mind::language {
namespace {

constexpr size_t most_candidates = 64;

/// The same with its last two axes swapped, and then with one extent taken from another argument.
std::vector<Shape> shapes_near(const Shape& shape, const std::vector<Dim>& extents) {
  std::vector<Shape> near;
  const std::vector<Dim> original(shape.begin(), shape.end());
  if (std::vector<Dim> swapped = original; swapped.size() > 1) {
    std::swap(swapped.end()[-1], swapped.end()[-2]);
    near.emplace_back(swapped);
  }
  for (size_t axis = 0; axis < original.size(); ++axis) {
    for (const Dim& extent : extents) {
      std::vector<Dim> changed = original;
      if (std::exchange(changed[axis], extent) != extent && near.size() < most_candidates) near.emplace_back(changed);
    }
  }
  return near;
}

/// Last axes first, and 1 last of all, as it fits anything that broadcasts.
std::vector<Dim> extents_of_others(const std::vector<Value>& arguments, size_t place) {
  std::vector<Dim> extents;
  for (const Value& other : arguments) {
    if (&other == &arguments[place] || !other.as<Tensor>()) continue;
    const Shape shape = other.as<Tensor>()->shape();
    extents.insert(extents.end(), std::reverse_iterator(shape.end()), std::reverse_iterator(shape.begin()));
  }
  if (std::erase(extents, 1) > 0) extents.emplace_back(1);
  return extents;
}

}  // namespace

std::optional<Repair> find_repair(const Operation& operation, std::vector<Value> arguments,
                                  const std::vector<size_t>& suspects) {
  for (const size_t place : suspects) {
    const Value original = arguments[place];
    const std::vector<Dim> extents = extents_of_others(arguments, place);
    if (!original.as<Tensor>() || extents.empty()) continue;
    const DType dtype = original.as<Tensor>()->dtype();
    for (const Shape& shape : shapes_near(original.as<Tensor>()->shape(), extents)) {
      try {
        arguments[place] = {zeros(shape, dtype)};
        operation.apply(arguments);
        return Repair{place, type_text(dtype, shape)};
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next may fit
      }
    }
    arguments[place] = original;
  }
  return {};
}

}  // namespace mind::language
