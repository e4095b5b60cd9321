// Coordinate descent over the questions that a recipe asks. It knows nothing of devices or clocks.
#pragma once

#include <vector>

#include "codegen/opt/choices.h"

namespace mind::exec {

/// What a search needs to know of one kernel.
class SearchSpace {
 public:
  virtual ~SearchSpace() = default;
  /// Those that the recipe asks when it is given these answers.
  virtual std::vector<codegen::Question> questions(const codegen::Answers& answers) = 0;
  /// The time of each form, all measured under the same conditions; infinite for one that cannot run.
  virtual std::vector<double> times(const std::vector<codegen::Answers>& forms) = 0;
  virtual bool is_out_of_time() = 0;
};

struct SearchResult {
  codegen::Answers answers;
  /// Whether no change to one answer is faster. If not, time ran out.
  bool is_complete = false;
};

/// Changes one answer at a time, and keeps a change only if it is clearly faster in two measurements out of two.
/// It tries a few forms however little time it has.
SearchResult search(SearchSpace& space, codegen::Answers start);

}  // namespace mind::exec
