#include <limits>
#include <sstream>

#include "c/boundary.h"
#include "c/handles.h"

namespace mind::c {
namespace {

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

std::vector<std::string> comma_separated(const char* text) {
  std::vector<std::string> words;
  std::istringstream stream(text_or_empty(text));
  for (std::string word; std::getline(stream >> std::ws, word, ',');) words.push_back(word);
  return words;
}

int count_option(int64_t value, const char* name) {
  constexpr int most = std::numeric_limits<int>::max();
  if (value < 0 || value > most) support::fail<ArgumentError>("{} must be from 0 to {}, not {}", name, most, value);
  return static_cast<int>(value);
}

RuntimeConfig config_from(const mind_runtime_config& given) {
  return {.seed = given.seed,
          .max_memory_mb = static_cast<size_t>(count_option(given.max_memory_mb, "max_memory_mb")),
          .max_threads = count_option(given.max_threads, "max_threads"),
          .timeout_ms = count_option(given.timeout_ms, "timeout_ms"),
          .device = text_or_empty(given.device),
          .cpu_backend = text_or_empty(given.cpu_backend),
          .cuda_backend = text_or_empty(given.cuda_backend),
          .c_compiler = text_or_empty(given.c_compiler),
          .cache_dir = text_or_empty(given.cache_dir),
          .tune_ms = given.tune_ms != 0 ? std::optional(count_option(given.tune_ms, "tune_ms")) : std::nullopt,
          .tensor_cores = text_or_empty(given.tensor_cores),
          .allow = comma_separated(given.allow)};
}

}  // namespace

extern "C" {

mind_status mind_runtime_create(const mind_runtime_config* config, mind_runtime** runtime) {
  return returning(runtime, [&] {
    auto shared = std::make_shared<Runtime>(Runtime::detached(config_from(read_options(config))));
    return new mind_runtime{std::move(shared)};
  });
}

void mind_runtime_destroy(mind_runtime* runtime) { delete runtime; }

mind_status mind_runtime_get_stats(const mind_runtime* runtime, mind_runtime_stats* stats) {
  return guarded([&] {
    const size_t known = known_size(*non_null(stats, "stats"));
    const Runtime::Scope scope = mind_runtime::of(runtime).enter();
    const Stats now = Runtime::current().stats();
    const mind_runtime_stats all{stats->struct_size, now.kernels_launched, now.kernels_compiled, now.bytes_in_use,
                                 now.peak_bytes};
    std::memcpy(stats, &all, known);
  });
}

}  // extern "C"
}  // namespace mind::c
