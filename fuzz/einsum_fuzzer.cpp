// An equation, and a word for each operand: a letter for its dtype, and a digit for each extent.
#include "mind/creation.h"
#include "mind/products.h"
#include "target.h"

namespace fuzz {
namespace {

using namespace mind;

Tensor operand_of(std::string_view word) {
  std::vector<int64_t> shape;
  // 8 and 9 stand for extents whose products soon overflow.
  for (const unsigned char digit : word.substr(1)) {
    const int value = digit % 16 % 10;
    shape.push_back(value < 8 ? value : int64_t{1} << (value == 8 ? 16 : 31));
  }
  return ones(shape, static_cast<DType>(static_cast<unsigned char>(word[0]) % 16 % 15));
}

void parse_einsum(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input, 2);
  std::vector<Tensor> operands;
  for (const std::string& word : words_of(parts[1])) operands.push_back(operand_of(word));
  require(einsum(parts[0], operands).rank() <= 32, "a tensor has at most 32 axes");
}

Strings einsum_seeds() {
  return {joined({"ij,jk->ik", "m23 m34"}),
          joined({"ii", "c33"}),
          joined({"...qd, de, ...ke -> ...qk", "k2134 k44 k534"}),
          joined({"a...a,B->B...", "n2312 d0"}),
          joined({"ab,bc,cd,da,,e", "m23 l31 m45 m52 a e8"}),
          joined({"i,i->i", "p4 p4"})};
}

Strings einsum_words() { return {"->", "...", ",", ",ab", " m22", "abcdefgh", "11111111"}; }

const Registration einsum_target("einsum", {parse_einsum, einsum_seeds, einsum_words, 256});

}  // namespace
}  // namespace fuzz
