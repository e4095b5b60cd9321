// A user's program, built against the installed package.
#include <mind/mind.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

using namespace mind;

int main() {
#ifdef TOKENIZER_FILE
  const Tokenizer tokenizer = load_tokenizer(TOKENIZER_FILE);
  if (tokenizer.decode(tokenizer.encode("the tide")) != "the tide") return EXIT_FAILURE;
#endif
  // Each of these names is also the C library's, and must find the right overload.
  const auto norm = jit([](const Tensor& x) { return sqrt(sum(pow(abs(x), 2))); });
  const Tensor ours = norm(tensor({3.0, -4.0}) + floor(rand({2})));
  const double theirs = sqrt(pow(3, 2) + pow(abs(-4), 2));

  std::cout << ours << '\n';
  return ours.item<double>() == theirs ? EXIT_SUCCESS : EXIT_FAILURE;
}
