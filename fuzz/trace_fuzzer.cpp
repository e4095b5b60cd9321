// An execution trace. One that loads is saved and loaded again, and must not have changed.
#include <cmath>

#include "mind/inspect.h"
#include "target.h"

namespace fuzz {
namespace {

void parse_trace(std::string_view input) {
  const mind::ExecutionTrace trace = mind::load_trace(as_file("trace.json", input));
  mind::save_trace(scratch("again.json"), trace);
  require(!first_difference(trace, mind::load_trace(scratch("again.json"))), "a trace survives being saved");
}

Strings trace_seeds() {
  using Trace = mind::ExecutionTrace;
  const Trace::Value reals{"x", "1", mind::bf16, {2, 2}, "a", {0.5, -1e300, HUGE_VAL, NAN}};
  const Trace::Value integers{"é\n", "2", mind::u64, {2}, "b", {UINT64_MAX, -3}}, scalar{"", "1", mind::bool_, {}, "c"};
  const Trace::Computation computation{"cpu",   "clang", "9", {reals}, {{"map", {"layer"}, {"+"}, {integers, scalar}}},
                                       {scalar}};
  Strings seeds;
  for (const Trace& trace : {Trace(), Trace{{"cpu"}, {"native"}, {computation, computation}}}) {
    mind::save_trace(scratch("seed.json"), trace);
    seeds.push_back(contents(scratch("seed.json")));
  }
  return seeds;
}

Strings trace_words() {
  return words_of(R"("elements": "shape": "results": "-inf" "f8e4m3" null 1e999 -0.0 [[ {} \ud800)");
}

const Registration trace_target("trace", {parse_trace, trace_seeds, trace_words, 4096});

}  // namespace
}  // namespace fuzz
