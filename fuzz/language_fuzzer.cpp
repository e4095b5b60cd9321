// A program's text, which is parsed, checked and lowered.
#include <random>

#include "language/operation.h"
#include "mind/language.h"
#include "mind/runtime.h"
#include "target.h"

namespace fuzz {
namespace {

using namespace mind;

/// No capability is granted, so an input reaches no file and no compiler.
void parse_language(std::string_view input) {
  const uint64_t before = Runtime::current().stats().kernels_launched;
  (void)check_source(as_file("program.mind", input));
  require(Runtime::current().stats().kernels_launched == before, "checking runs nothing");
}

Strings language_seeds() {
  return {
      R"(module m param w: Tensor<f32, 4, 2> param b: Tensor<f32, 2> = 0.5
fn forward(x: Tensor<f32, ?, 4>) -> Tensor<f32, ?, 2> { let s = matmul(x, w) + broadcast(b, [?, 2])
  if max(s) > 5.0 then s / 2 else s }
@grad fn step(x: Tensor<f32, ?, 4>, t: Tensor<i64, ?>, lr: f32) -> Tensor<f32, 1> {
  let loss = cross_entropy(forward(x), t) for p in parameters { p -= lr * grad(loss, p) } loss })",
      "let x: Tensor<f16, ?n, 2> = input() // a comment\r\nlet y = x[0] * tensor([[1, 2], [3, -4]]) % n",
      R"(fn forward(x: Tensor<f32, 1, 2, 4, 4>) { let k = randn([2, 2, 3, 3])
for i in 0..2 { x = x.conv2d(k, padding = 1).relu() } max_pool2d(x, 2).flatten(1) })",
      R"(fn forward(x: Tensor<f32, ?, 2, ?, 6>) -> (Tensor<f32, ?, 2, ?, 2>, bool) { let (q, k, v) = chunk(x, 3, -1);
(attention(q, k, layer_norm(v), causal = training), !(1 < 2 || true)) })",
      R"(fn forward(x: f32) { /* effects */ if x != 0 { save("a\n.npy", x + load("b.npz", "c")) }
c_kernel("k", """void k(float* y) {}""", output([2]), 1.5e3) })",
      "param a = 2.0 param n: i64 @grad fn f(c: bool) { if c { a = a * a n += 1 } grad(a * a, [a]) }"};
}

Strings language_words() {
  Strings words = words_of(
      "fn let param for in if then else @grad -> .. ? Tensor< f32 f64 bf16 i64 u8 bool none true inf "
      "parameters training input() grad( [0] [-1] 65536 2147483648 9223372036854775807 axis=");
  for (const auto& [name, operation] : language::operations().all())
    words.push_back("." + name + "("), words.push_back(name);
  return words;
}

/// Changing bytes seldom gives a call that gets as far as the library, so every other input is a new one that does.
bool write_a_call(std::string& input, uint32_t seed) {
  static const Strings tensors =
      words_of("x x x w w ids x[0] w[0] zeros([0,4]) ones([2,4,3,3]) ones([4],bool) tensor(2)");
  static const Strings others =
      words_of(R"(0 1 2 4 -1 -3 n 65537 2147483647 9223372036854775807 0.5 -inf true none f16 u8 []
      [0,1] [2,n] [-1,2] [[1,0],[0,-9]] [x,x] [65536,65536,65536,65536] "sum" "ab,b->a")");
  std::minstd_rand random(seed);
  if (random() % 2 == 0) return false;
  const auto& operations = language::operations().all();
  const auto& [name, operation] = *std::next(operations.begin(), random() % operations.size());
  input = "param w: Tensor<f32, 4, 4> @grad fn forward(x: Tensor<f32, ?n, 4, 4, 4>, ids: Tensor<i64, ?n>) { let y = " +
          name + "(";
  for (size_t place = 0; place < operation.parameters.size(); ++place) {
    const language::Operation::Parameter& parameter = operation.parameters[place];
    if (parameter.fallback && random() % 2 == 0) continue;
    const Strings& pool = random() % 8 < (place == 0 ? 7 : parameter.fallback ? 2 : 4) ? tensors : others;
    input += (parameter.fallback ? parameter.name + "=" : "") + pool[random() % pool.size()] + ",";
  }
  input += random() % 2 == 0 ? ") y }" : ") grad(sum(y) + sum(w), w) }";
  return true;
}

const Registration language_target("language", {parse_language, language_seeds, language_words, 1024, write_a_call});

}  // namespace
}  // namespace fuzz
