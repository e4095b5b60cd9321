#include <algorithm>
#include <array>
#include <numeric>

#include "codegen/opt/analysis.h"
#include "codegen/opt/transform.h"
#include "mind/error.h"
#include "support/format.h"
#include "uop/loops.h"
#include "uop/print.h"

namespace mind::codegen {
namespace {

using support::join;
using support::text;

/// Lowering needs ids too.
constexpr int most_axes = uop::AxisSet().size() - 32;

std::string describe(const Split& split) {
  constexpr std::array tails{"mask", "peel", "clamp", "shift", "repeat"};
  return text("split {} by {} {}", split.axis, split.factor, tails.at(static_cast<size_t>(split.tail)));
}
std::string describe(const Merge& merge) { return text("merge {} {}", merge.outer, merge.inner); }
std::string describe(const Reorder& reorder) { return text("reorder [{}]", join(reorder.axes)); }
std::string describe(const Bind& bind) { return text("bind {} {}", bind.axis, uop::to_string(bind.mode)); }
std::string describe(const StageFactor& stage) {
  return text("stage factor {} over [{}] in {} padding {} slots {}", stage.factor, join(stage.axes),
              uop::to_string(stage.space), stage.padding, stage.slots);
}
std::string describe(const StageSums& stage) { return text("stage sums {} over [{}]", stage.axis, join(stage.axes)); }
std::string describe(const StageResult& stage) { return text("stage result over [{}]", join(stage.axes)); }
std::string describe(const StageOffsets& stage) {
  return text("stage offsets of factor {} over [{}]", stage.factor, join(stage.axes));
}
std::string describe(const Prefetch& fetch) {
  return text("prefetch factor {} at the start of [{}] plus {} and {} over [{}]", fetch.factor, join(fetch.fixed),
              fetch.distance, fetch.step, join(fetch.walking));
}
std::string describe(const StageRow& stage) { return text("stage row {}", stage.axis); }
std::string describe(const PrefetchRow& fetch) {
  return text("prefetch {} of the next {} during {}", fetch.pass, fetch.row, fetch.during);
}

size_t new_axis_count(const Transform& transform) {
  if (const auto* result = std::get_if<StageResult>(&transform)) return result->axes.size();
  if (const auto* offsets = std::get_if<StageOffsets>(&transform)) return offsets->axes.size();
  if (const auto* factor = std::get_if<StageFactor>(&transform)) return factor->axes.size();
  if (const auto* sums = std::get_if<StageSums>(&transform)) return sums->axes.size();
  return std::holds_alternative<Split>(transform) || std::holds_alternative<StageRow>(transform) ? 1 : 0;
}

}  // namespace

std::string to_string(const Transform& transform) {
  return std::visit([](const auto& held) { return describe(held); }, transform);
}

Transformer::Transformer(uop::UOp kernel, Answers answers)
    : kernel_(std::move(kernel)),
      next_axis_(axis_count(kernel_)),
      choices_(std::make_shared<Choices>(Choices{std::move(answers)})) {}

int64_t Transformer::choose(std::string_view name, int64_t usual, const std::vector<int64_t>& alternatives) const {
  Question& question = choices_->asked.emplace_back(Question{std::string(name), usual, {usual}});
  for (const int64_t option : alternatives) {
    if (std::ranges::count(question.options, option) == 0) question.options.push_back(option);
  }
  const auto given = choices_->answers.find(name);
  if (given != choices_->answers.end() && std::ranges::count(question.options, given->second) > 0) {
    question.answer = given->second;
  }
  return question.answer;
}

std::optional<Axes> Transformer::attempt(const Transform& transform) {
  Axes made(new_axis_count(transform));
  std::iota(made.begin(), made.end(), next_axis_);
  if (next_axis_ + std::ssize(made) > most_axes) return std::nullopt;
  uop::UOp result = codegen::apply(transform, kernel_, next_axis_);
  if (!result) return std::nullopt;
  kernel_ = std::move(result);
  transforms_.push_back(transform);
  next_axis_ += static_cast<int>(made.size());
  return made;
}

Axes Transformer::apply(const Transform& transform) {
  if (auto made = attempt(transform)) return *made;
  support::fail<Error>("internal error: cannot {} in\n{}", to_string(transform), uop::to_string(kernel_));
}

int Transformer::merge(const Axes& axes) {
  int merged = -1;
  for (const int axis : axes) {
    if (!range(axis)) continue;
    if (merged < 0) {
      merged = axis;
    } else {
      apply(Merge{merged, axis});
    }
  }
  return merged;
}

uop::UOp Transformer::range(int axis) const {
  const uop::UOp binder = find_binder(kernel_, axis);
  return binder ? binder[0] : binder;
}

int64_t Transformer::extent(int axis) const {
  const uop::UOp counter = range(axis);
  return counter ? uop::extent_of(counter).bounds().max : 1;
}

int64_t Transformer::extent(const Axes& axes) const {
  int64_t product = 1;
  for (const int axis : axes) product *= extent(axis);
  return product;
}

}  // namespace mind::codegen
