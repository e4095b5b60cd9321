#include "tensor/specs.h"

#include <algorithm>
#include <set>

#include "support/format.h"
#include "support/printed.h"

namespace mind {
namespace {

using support::printed;

std::string shape_of_spec(const TensorSpec& spec) {
  const auto show = [](const AxisSpec& axis) {
    return !axis.is_dynamic() ? std::to_string(axis.extent) : axis.name.empty() ? "?" : axis.name;
  };
  return "[" + (spec.has_shape ? support::join(spec.shape, ", ", show) : "...") + "]";
}

std::string list_of(const std::vector<TensorSpec>& specs) {
  return specs.empty() ? "none" : support::join(specs, ", ", printed<TensorSpec>);
}

void check_names(const char* kind, const std::vector<TensorSpec>& specs) {
  std::set<std::string> seen;
  for (const TensorSpec& spec : specs) {
    if (spec.name.empty()) support::fail<Error>("an {} of the program has no name", kind);
    if (!seen.insert(spec.name).second) support::fail<Error>("the program has two {}s named '{}'", kind, spec.name);
  }
}

void bind_input(const TensorSpec& spec, const Tensor& input, std::map<std::string, Dim>& extents) {
  if (input.dtype() != spec.dtype) {
    support::fail<DTypeError>("input '{}' must be {}, not {}", spec.name, printed(spec.dtype), printed(input.dtype()));
  }
  if (!spec.has_shape) return;
  const Shape shape = input.shape();
  const auto refuse = [&](const std::string& reason) {
    support::fail<ShapeError>("input '{}' must have the shape {}, not {}{}", spec.name, shape_of_spec(spec),
                              printed(shape), reason);
  };
  if (shape.size() != spec.shape.size()) refuse("");
  for (int position = 0; const AxisSpec& axis : spec.shape) {
    const Dim extent = shape[position++];
    if (!axis.is_dynamic()) {
      if (extent != axis.extent) refuse("");
    } else if (const Dim& bound = extents.try_emplace(axis.name, extent).first->second; bound != extent) {
      refuse(support::text(", since {} is {} elsewhere", axis.name, printed(bound)));
    }
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const TensorSpec& spec) {
  return stream << spec.name << ": " << spec.dtype << shape_of_spec(spec);
}

void detail::check_definition(const ProgramDefinition& definition) {
  check_names("input", definition.inputs);
  check_names("output", definition.outputs);
  std::set<std::string> axes;
  for (const TensorSpec& input : definition.inputs) {
    for (const AxisSpec& axis : input.shape) {
      if (!axis.is_dynamic()) continue;
      if (axis.name.empty()) support::fail<Error>("input '{}' has an axis with no extent and no name", input.name);
      axes.insert(axis.name);
    }
  }
  for (const auto& [name, bound] : definition.bounds) {
    if (!axes.contains(name)) {
      support::fail<Error>("there is no dynamic axis '{}' to bound; the inputs are {}", name,
                           list_of(definition.inputs));
    }
    if (bound < 1) support::fail<Error>("the bound of axis '{}' must be at least 1, not {}", name, bound);
  }
}

std::map<std::string, Dim> detail::bind_axes(const std::vector<TensorSpec>& specs, const std::vector<Tensor>& inputs) {
  if (inputs.size() != specs.size()) {
    support::fail<Error>("{} inputs were given, but the program takes {}", inputs.size(), list_of(specs));
  }
  std::map<std::string, Dim> extents;
  for (size_t i = 0; i < specs.size(); ++i) bind_input(specs[i], inputs[i], extents);
  return extents;
}

std::vector<DynamicAxis> detail::dynamic_axes(const std::vector<TensorSpec>& inputs,
                                              const std::map<std::string, int64_t>& bounds, int64_t least_extent) {
  std::vector<DynamicAxis> axes;
  for (int argument = 0; argument < std::ssize(inputs); ++argument) {
    const std::vector<AxisSpec>& shape = inputs[argument].shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const auto bound = bounds.find(shape[axis].name);
      if (shape[axis].is_dynamic() && bound != bounds.end())
        axes.push_back({argument, axis, bound->second, least_extent, bound->first});
    }
  }
  return axes;
}

std::vector<Tensor> detail::in_order(const std::vector<TensorSpec>& specs,
                                     const std::map<std::string, Tensor>& inputs) {
  for (const auto& [name, input] : inputs) {
    if (std::ranges::count(specs, name, &TensorSpec::name) == 0) {
      support::fail<Error>("there is no input '{}'; the inputs are {}", name, list_of(specs));
    }
  }
  std::vector<Tensor> ordered;
  for (const TensorSpec& spec : specs) {
    if (!inputs.contains(spec.name)) support::fail<Error>("an input is missing: {}", printed(spec));
    ordered.push_back(inputs.at(spec.name));
  }
  return ordered;
}

}  // namespace mind
