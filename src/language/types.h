// Holding a value to a declared type.
#pragma once

#include <functional>

#include "language/syntax.h"
#include "language/value.h"
#include "mind/program.h"

namespace mind::language {

/// The dynamic extents that a function's types have met, in that order.
using Extents = std::vector<std::pair<std::string, Dim>>;
/// Of a fixed extent's expression.
using EvaluateExtent = std::function<Value(const Expression&)>;

/// Nothing if an extent is unknown. A bare `?` is named by how many come before it. Throws Fault.
std::optional<TensorSpec> spec_of(const Variable& variable, const Type& type, const EvaluateExtent& evaluate);

/// Where a bare `?` is the same extent in each type, as among a function's arguments; or else stands for any.
enum class BareExtents : uint8_t { are_shared, are_free };

/// The value, made a tensor of one element if the type asks for that. It notes new dynamic extents. Throws a Fault
/// that names it by `subject`, and points to `where`.
Value conformed(const Value& value, const Type& type, const std::string& subject, Span where, BareExtents bare,
                Extents& extents, const EvaluateExtent& evaluate);

}  // namespace mind::language
