// Chains, and loops that end early: where they come about, and that they change no bit and touch no other memory.
#include "uop/chain.h"

#include <doctest/doctest.h>

#include "codegen/model.h"
#include "codegen/opt/analysis.h"
#include "uop/loops.h"
#include "uop/print.h"
#include "uop/rewrite.h"

namespace mind::property {
namespace {

using uop::Chain;

/// Its caches are so small that small tensors are chained.
uop::Target small_caches(int processors) {
  return {.architecture = "", .processors = processors, .level1_bytes = 256, .level2_bytes = 1024};
}

/// The number of pieces of each chain, after the case has run on the model.
std::vector<int64_t> checked_pieces(const Tensors& outputs, const uop::Target& target) {
  const Case test = Case::of(outputs);
  check_on_model(test, target);
  std::vector<int64_t> pieces;
  for (const schedule::Kernel& kernel : schedule::schedule(test.request, target).kernels) {
    if (const auto chain = Chain::of(kernel.body)) pieces.push_back(uop::product_of(chain->extents).bounds().max);
  }
  return pieces;
}

/// How often the innermost loop of each product runs, for one piece along the last axis of a chain.
std::vector<int64_t> multiplies_of_piece(const Chain& chain, int64_t piece) {
  const uop::UOp last = uop::piece_index(static_cast<int>(chain.extents.size()) - 1, chain.extents.back());
  std::vector<int64_t> counts;
  for (const uop::UOp& member : chain.members) {
    if (!codegen::find_product(member)) continue;
    counts.push_back(1);
    for (const uop::UOp& counter : find_all(substitute(member, {{last, uop::index(piece)}}), uop::Op::Range)) {
      counts.back() *= extent_of(counter).bounds().max;
    }
  }
  return counts;
}

using Counts = std::vector<int64_t>;

TEST_CASE("chains: products over a batch or over runs of rows are joined, if all cores get pieces") {
  const Runtime runtime(interpreted());
  const auto given = [&](const Shape& shape) { return rand(shape).realize(); };
  const Tensor x = given({4, 20, 3}), rows = given({200, 3}), first = given({3, 16}), second = given({16, 2});
  const Tensor spelled_out = matmul(softmax(matmul(x, x.transpose(1, 2)) * 0.5, -1), x);
  CHECK(checked_pieces({spelled_out}, small_caches(2)) == Counts{4});
  CHECK(checked_pieces({spelled_out}, small_caches(16)) == Counts{});
  CHECK(checked_pieces({matmul(relu(matmul(rows, first)), second)}, small_caches(2)) == Counts{4});
  // Beyond the cache, and no larger than the result.
  CHECK(checked_pieces({matmul(relu(matmul(rows, first)), given({16, 16}))}, small_caches(2)) == Counts{});
}

TEST_CASE("chains: a piece that reads another's part prevents one, and a reader outside keeps the array") {
  const Runtime runtime(interpreted());
  const Tensor x = rand({4, 20, 3}).realize(), scores = matmul(x, x.transpose(1, 2));
  CHECK(checked_pieces({matmul(scores.flip(0), x)}, small_caches(2)) == Counts{});
  CHECK(checked_pieces({matmul(softmax(scores, -1), x), max(scores, 0)}, small_caches(2)).size() <= 1);
}

TEST_CASE("chains: a causal block multiplies only as far as it sees") {
  const Runtime runtime({.device = "cpu", .cpu_backend = "clang"});
  const auto operand = [] { return param(tensor(std::vector<float>(2 * 256 * 8), {1, 2, 256, 8})); };
  const Tensor q = operand(), k = operand(), v = operand(), result = attention(q, k, v, {.causal = true});
  std::vector<Counts> second_blocks;
  for (const auto& kernel : schedule::schedule(Case::of(grad(sum(result * result), {q, k, v})).request, {}).kernels) {
    if (const auto chain = Chain::of(kernel.body)) second_blocks.push_back(multiplies_of_piece(*chain, 1));
  }
  // The result and the queries' gradient take two blocks of keys; the keys and values take three of queries.
  constexpr int64_t square = 64 * 64 * 8;
  CHECK(second_blocks == std::vector{Counts(2, 2 * square), Counts(3, 2 * square), Counts(4, 3 * square)});
}

TEST_CASE("chains: attention keeps to its memory, whatever the lengths and the number of cores") {
  const Runtime runtime({.device = "cpu", .cpu_backend = "clang"});
  const Tensor cache = rand({2, 1, 1100, 2}).realize(), x = rand({2, 1, 70, 2}).realize();
  const Tensor query = rand({2, 2, 1, 2}).realize();
  for (const int processors : {1, 16}) {
    for (const Tensor& lengths : {tensor(0), tensor(33), tensor({69, 5})}) {
      checked_pieces({attention(query, cache, cache, {.lengths = lengths})}, small_caches(processors));
      checked_pieces({attention(x, x, x, {.causal = true, .lengths = lengths})}, small_caches(processors));
    }
  }
}

TEST_CASE("chains: on many cores, each chunk of a cache still ends at the length") {
  const Runtime runtime({.device = "cpu", .cpu_backend = "clang"});
  const Tensor cache = tensor(std::vector<float>(4096 * 8), {1, 1, 4096, 8}), length = tensor({300});
  const Case test = Case::of({attention(cache.slice(2, 0, 1), cache, cache, {.lengths = length})});
  int products = 0;
  for (const auto& kernel : schedule::schedule(test.request, {.architecture = "", .processors = 16}).kernels) {
    const uop::UOp product = codegen::find_product(kernel.body);
    if (!product) continue;
    ++products;
    INFO(uop::to_string(kernel.body));
    CHECK(!product.contains(uop::Op::Where));  // as the loops end where the terms would be hidden
  }
  CHECK(products == 2);
}

TEST_CASE("attention in blocks equals the interpreter on a model of a GPU") {
  const Runtime runtime(interpreted());
  const Tensor x = param(rand({1, 1, 70, 2})).realize(), result = attention(x, x, x, {.causal = true});
  check_on_model(Case::of({result, grad(sum(result * result), x)}), gpu_target());
}

TEST_CASE("chains: random graphs equal the interpreter") {
  for_each_seed(40, [](uint64_t seed) { check_on_model(Case::random(seed, 30'000), small_caches(1)); });
}

}  // namespace
}  // namespace mind::property
