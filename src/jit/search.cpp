#include "jit/search.h"

#include <algorithm>
#include <set>

namespace mind::exec {
namespace {

using codegen::Answers;

/// A smaller gain is as likely to be noise.
constexpr double clear_gain = 0.97;
/// In one measurement, which is not cut short when time runs out.
constexpr size_t most_rivals = 4;

/// Forms, not yet tried, that differ from `best` in one answer: to the first question from `question` on that has any.
std::vector<Answers> next_rivals(SearchSpace& space, const Answers& best, const std::set<Answers>& tried,
                                 size_t& question) {
  const std::vector<codegen::Question> questions = space.questions(best);
  std::vector<Answers> rivals;
  for (size_t passed = 0; passed < questions.size() && rivals.empty(); ++passed) {
    const auto& [name, answer, options] = questions[question++ % questions.size()];
    for (const int64_t option : options) {
      Answers rival = best;
      rival[name] = option;
      if (option != answer && !tried.contains(rival) && rivals.size() < most_rivals) rivals.push_back(std::move(rival));
    }
  }
  return rivals;
}

}  // namespace

SearchResult search(SearchSpace& space, Answers start) {
  Answers best = std::move(start);
  std::set<Answers> tried;
  for (size_t question = 0; tried.empty() || !space.is_out_of_time();) {
    std::vector<Answers> forms = next_rivals(space, best, tried, question);
    if (forms.empty()) return {best, true};
    forms.insert(forms.begin(), best);
    tried.insert(forms.begin(), forms.end());
    const std::vector<double> times = space.times(forms);
    const auto fastest = std::ranges::min_element(times) - times.begin();
    if (!(times[fastest] < clear_gain * times[0])) continue;
    // The least of several times flatters its owner.
    const std::vector<double> again = space.times({best, forms[fastest]});
    if (again[1] < clear_gain * again[0]) best = forms[fastest];
  }
  return {best, false};
}

}  // namespace mind::exec
