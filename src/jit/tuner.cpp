#include "jit/tuner.h"

#include <algorithm>
#include <chrono>
#include <limits>

#include "jit/archive.h"
#include "jit/kernel_cache.h"
#include "jit/search.h"
#include "jit/source_cache.h"
#include "jit/trial.h"
#include "mind/error.h"
#include "support/disk_cache.h"
#include "support/format.h"

namespace mind::exec {
namespace {

using codegen::Answers;

constexpr int tuning_version = 1;
constexpr int timing_rounds = 5;
/// Of one timing, which must outlast the waking of threads and the resolution of a device's clock.
constexpr double least_timed_seconds = 500e-6;
constexpr double unusable = std::numeric_limits<double>::infinity();

class TimedSpace final : public SearchSpace {
 public:
  TimedSpace(const uop::UOp& kernel, device::Device& device, const device::Backend& backend, Context& context)
      : kernel_(kernel), backend_(backend), context_(context), trial_(kernel, device, context) {}

  std::vector<codegen::Question> questions(const Answers& answers) override {
    return codegen::optimize_with(kernel_, target_, answers).questions();
  }

  /// The least of several rounds, in each of which the forms take turns.
  std::vector<double> times(const std::vector<Answers>& forms) override {
    std::vector<Form> built = build(forms);
    std::vector<double> least(forms.size(), unusable);
    for (int round = 0; round < timing_rounds && (round < 2 || !is_out_of_time()); ++round) {
      for (size_t i = 0; i < built.size(); ++i) least[i] = std::min(least[i], time(built[i]));
    }
    return least;
  }

  bool is_out_of_time() override { return std::chrono::steady_clock::now() >= deadline_; }

 private:
  struct Form {
    /// Null if it cannot run.
    std::shared_ptr<const codegen::Generated> code;
    std::shared_ptr<const device::Kernel> loaded = {};
    int launches = 1;
  };

  std::vector<Form> build(const std::vector<Answers>& forms) {
    const BuildOptions usual = context_.build_options();
    KernelBuild build(backend_, {.cache = usual.cache, .threads = usual.threads, .stop = usual.stop});
    std::vector<Form> built(forms.size());
    for (size_t i = 0; i < forms.size(); ++i) {
      try {
        built[i].code = find_or_generate(kernel_, target_, forms[i], usual.cache);
        build.add(source_of(*built[i].code));
      } catch (const LimitError&) {  // NOLINT(bugprone-empty-catch): the form is beyond the target, and loses
      }
    }
    try {
      const Built kernels = build.finish();
      context_.count_compilations(kernels.compiled);
      auto next = kernels.kernels.begin();
      for (Form& form : built) form.loaded = form.code ? *next++ : nullptr;
    } catch (const CompileError&) {  // NOLINT(bugprone-empty-catch): all lose, so nothing changes
    }
    return built;
  }

  double time(Form& form) {
    if (!form.loaded) return unusable;
    try {
      const double seconds = trial_.time(*form.code, *form.loaded, form.launches);
      form.launches = static_cast<int>(std::clamp(least_timed_seconds / std::max(seconds, 1e-9), 1.0, 1000.0));
      return seconds;
    } catch (const DeviceError&) {
      form.loaded = nullptr;  // it needs more registers or memory than a launch may have
      return unusable;
    }
  }

  const uop::UOp& kernel_;
  const device::Backend& backend_;
  Context& context_;
  const uop::Target target_ = context_.target(backend_);
  const std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(context_.config().tune_ms.value_or(0));
  Trial trial_;
};

struct Tuning {
  SearchResult result;
  /// The greatest budget that a search has had. A greater one continues from where that stopped.
  int budget_ms = 0;
};

/// Also in memory, where the disk can't keep them.
SharedRecent<Tuning>& recent_tunings() {
  static auto& tunings = *new SharedRecent<Tuning>(4096);
  return tunings;
}

Tuning find_tuning(const support::Digest& key, const support::DiskCache& cache) {
  const std::optional<std::string> entry = cache.read(key);
  const std::shared_ptr<const Tuning> known = entry ? nullptr : recent_tunings().find(key);
  Tuning tuning = known ? *known : Tuning();
  try {
    if (entry) Reader{*entry}(tuning.result.answers, tuning.result.is_complete, tuning.budget_ms);
    return tuning;
  } catch (const Error&) {
    return {};
  }
}

void keep_tuning(const support::Digest& key, const Tuning& tuning, const support::DiskCache& cache) {
  cache.write(key, Writer()(tuning.result.answers, tuning.result.is_complete, tuning.budget_ms).bytes());
  recent_tunings().insert(key, std::make_shared<Tuning>(tuning));
}

/// It covers what the recipe now makes of the kernel and asks, so that a change to the recipe leaves old answers
/// behind.
support::Digest tuning_key(const uop::UOp& kernel, const codegen::Transformer& usual, const device::Backend& backend,
                           const Context& context) {
  Writer key;
  key(std::string("tuning"), tuning_version, backend.identity(), context.target(backend), context.config().max_threads,
      kernel, usual.kernel());
  for (const codegen::Question& question : usual.questions()) key(question.name, question.options);
  return support::digest(key.bytes());
}

void report(const SearchResult& result) {
  const auto show = [](const auto& answer) { return support::text("{} = {}", answer.first, answer.second); };
  print_debug(support::text("mind: tuned a kernel{}: {}\n", result.is_complete ? "" : " in part",
                            result.answers.empty() ? "no change" : support::join(result.answers, ", ", show)));
}

}  // namespace

Answers tuned_answers(const uop::UOp& kernel, device::Device& device, const device::Backend& backend,
                      Context& context) {
  const int budget_ms = context.config().tune_ms.value_or(0);
  if (budget_ms == 0) return {};
  const codegen::Transformer usual = codegen::optimize(kernel, context.target(backend));
  if (usual.questions().empty()) return {};

  const support::Digest key = tuning_key(kernel, usual, backend, context);
  Tuning tuning = find_tuning(key, context.disk_cache());
  if (tuning.result.is_complete || tuning.budget_ms >= budget_ms) return tuning.result.answers;
  try {
    TimedSpace space(kernel, device, backend, context);
    tuning = {search(space, tuning.result.answers), budget_ms};
  } catch (const LimitError&) {
    return tuning.result.answers;  // there is no memory for a trial
  }
  if (context.debug() >= 1) report(tuning.result);
  keep_tuning(key, tuning, context.disk_cache());
  return tuning.result.answers;
}

void forget_tunings() { recent_tunings().clear(); }

}  // namespace mind::exec
