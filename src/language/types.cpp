#include "language/types.h"

#include <algorithm>

#include "support/format.h"

namespace mind::language {
namespace {

std::string name_of_bare_extent(size_t ordinal) {
  return ordinal == 0 ? "batch" : ordinal == 1 ? "length" : support::text("extent{}", ordinal + 1);
}
std::string extent_text(const Dim& extent) { return (extent.is_symbolic() ? "?" : "") + printed(extent); }

template <class Kind>
Fault fault_of(Span where, const std::string& message, std::string hint = {}) {
  return {where, message, std::move(hint), std::make_exception_ptr(Kind(message))};
}

std::string declared_text(const TensorSpec& spec, const Type& type) {
  std::string written = type_text(spec.dtype, {});
  for (size_t axis = 0; axis < spec.shape.size(); ++axis)
    written += ", " + (spec.shape[axis].is_dynamic() ? "?" + type.extents[axis].name
                                                     : std::to_string(spec.shape[axis].extent));
  return spec.shape.empty() ? written : "Tensor<" + written + ">";
}

/// Empty if they fit.
std::string misfit_of(const Shape& shape, const TensorSpec& spec, const Type& type, BareExtents bare,
                      Extents& extents) {
  if (shape.size() != spec.shape.size())
    return support::text("it has {} axes, not {}", shape.size(), spec.shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const AxisSpec& wanted = spec.shape[axis];
    if (wanted.is_dynamic() && type.extents[axis].name.empty() && bare == BareExtents::are_free) continue;
    const auto met = std::ranges::find(extents, wanted.name, &Extents::value_type::first);
    const Dim expected = !wanted.is_dynamic()   ? wanted.extent
                         : met != extents.end() ? met->second
                                                : extents.emplace_back(wanted.name, shape[axis]).second;
    if (shape[axis] != expected)
      return support::text("axis {} is {}, not {}{}", axis, extent_text(shape[axis]), extent_text(expected),
                           wanted.is_dynamic() ? " as elsewhere" : "");
  }
  return "";
}

bool has_one_element(const TensorSpec& spec) { return spec.shape.empty() || spec.shape == std::vector<AxisSpec>{1}; }

/// A number stays one under a scalar's type, so that it can be an axis or an option.
Value conformed_number(const Value& number, const TensorSpec& spec) {
  const bool is_dynamic = number.as<Dim>() && number.as<Dim>()->is_symbolic();
  const bool fits = number.as<bool>()     ? spec.dtype == bool_
                    : number.as<double>() ? is_floating(spec.dtype)
                                          : spec.dtype != bool_;
  if (!fits || !has_one_element(spec)) return number;
  if (!spec.shape.empty() || (is_dynamic && is_floating(spec.dtype)))
    return {is_dynamic ? convert<Tensor>(number).cast(spec.dtype) : tensor_literal(number, spec.dtype)};
  return is_floating(spec.dtype) ? Value{convert<double>(number)} : number;
}

}  // namespace

std::optional<TensorSpec> spec_of(const Variable& variable, const Type& type, const EvaluateExtent& evaluate) {
  if (!type.dtype) throw fault_of<DTypeError>(type.where, support::text("'{}' must be one tensor", variable.name));
  TensorSpec spec{variable.name, *type.dtype};
  size_t ordinal = 0;
  for (const Type::Extent& extent : type.extents) {
    if (!extent.fixed) {
      spec.shape.emplace_back(extent.name.empty() ? name_of_bare_extent(ordinal++) : extent.name);
      continue;
    }
    const Value value = evaluate(*extent.fixed);
    if (!value.is_known()) return {};
    const Dim* whole = value.as<Dim>();
    if (whole == nullptr || whole->is_symbolic() || whole->value() < 0) {
      throw fault_of<ShapeError>(extent.fixed->where, "an extent must be a constant whole number of at least 0",
                                 "write a dynamic one as ? or ?name");
    }
    spec.shape.emplace_back(whole->value());
  }
  return spec;
}

Value conformed(const Value& value, const Type& type, const std::string& subject, Span where, BareExtents bare,
                Extents& extents, const EvaluateExtent& evaluate) {
  if (value.as<Unknown>()) return value;
  if (!type.dtype) {
    if (type.parts.empty() && value.as<Nothing>()) return value;
    if (!value.as<Items>() || (*value.as<Items>())->size() != type.parts.size())
      throw fault_of<ShapeError>(
          where, support::text("{} is {}, not a list of {}", subject, describe(value), type.parts.size()));
    std::vector<Value> parts = **value.as<Items>();
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i] = conformed(parts[i], type.parts[i], support::text("item {} of {}", i, subject), where, bare, extents,
                           evaluate);
    return {Items(std::move(parts))};
  }
  const std::optional<TensorSpec> spec = spec_of({}, type, evaluate);
  if (!spec) return {Unknown()};
  Value given = value.is_number() ? conformed_number(value, *spec) : value;
  const std::string message =
      support::text("{} is {}, but is declared {}", subject, describe(value), declared_text(*spec, type));
  if (given.is_number() && spec->shape.empty() && (given.as<bool>() != nullptr) == (spec->dtype == bool_) &&
      (given.as<double>() != nullptr) == is_floating(spec->dtype))
    return given;
  if (!given.as<Tensor>()) throw fault_of<DTypeError>(where, message);
  Tensor tensor = *given.as<Tensor>();
  const std::string hint = "did you mean " + type_text(tensor.dtype(), tensor.shape()) + "?";
  if (tensor.dtype() != spec->dtype) throw fault_of<DTypeError>(where, message, hint + " Or convert it with cast()");
  if (has_one_element(*spec) && tensor.shape() == (spec->shape.empty() ? Shape{1} : Shape{}))
    return {tensor.reshape(spec->shape.empty() ? Shape{} : Shape{1})};
  const std::string misfit = misfit_of(tensor.shape(), *spec, type, bare, extents);
  if (!misfit.empty()) throw fault_of<ShapeError>(where, message + ": " + misfit, hint);
  return given;
}

}  // namespace mind::language
