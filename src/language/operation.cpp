#include "language/operation.h"

#include <charconv>
#include <cmath>
#include <numbers>

#include "support/format.h"

namespace mind::language {
namespace {

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + separator.size(), text.size()));
  return first;
}

Value default_value(std::string_view text) {
  if (std::optional<Value> constant = constant_named(text)) return *constant;
  if (text.starts_with('"')) return {std::string(text.substr(1, text.size() - 2))};
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return text.find_first_of(".e") == text.npos ? Value{Dim(static_cast<int64_t>(number))} : Value{number};
}

}  // namespace

std::vector<Operation::Parameter> parse_parameters(std::string_view text) {
  std::vector<Operation::Parameter> parameters;
  while (!text.empty()) {
    std::string_view entry = take_until(text, ", ");
    const bool takes_the_rest = entry.ends_with("...");
    auto& parameter = parameters.emplace_back(
        Operation::Parameter{std::string(take_until(entry, takes_the_rest ? "..." : " = ")), {}, takes_the_rest});
    if (!entry.empty()) parameter.fallback = default_value(entry);
  }
  return parameters;
}

std::optional<Value> constant_named(std::string_view name) {
  if (name == "true" || name == "false") return Value{name == "true"};
  if (name == "none") return Value{};
  if (name == "inf" || name == "pi") return Value{name == "pi" ? std::numbers::pi : HUGE_VAL};
  const std::optional<DType> dtype = support::dtype_named(name);
  return dtype ? std::optional(Value{*dtype}) : std::nullopt;
}

Operation& Operations::add(std::string_view names, std::string_view parameters,
                           const decltype(Operation::apply)& apply) {
  const std::string name(take_until(names, " "));
  if (!names.empty()) add(names, parameters, apply);
  return all_[name] = {support::text("{}({})", name, parameters), parse_parameters(parameters), apply};
}

const Operation* Operations::find(std::string_view name) const {
  const auto found = all_.find(name);
  return found == all_.end() ? nullptr : &found->second;
}

const Operations& operations() {
  static const Operations& table = *[] {
    auto* made = new Operations;
    define_library(*made);
    define_arithmetic(*made);
    return made;
  }();
  return table;
}

}  // namespace mind::language
