// A user's program. It trains a model, and with ONNX saves it as line.onnx for the program in ../c.
#include <mind/mind.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <iostream>

using namespace mind;

int main() {
#ifdef WITH_tokenizer
  const Tokenizer tokenizer = load_tokenizer("tokenizer.json");
  if (tokenizer.decode(tokenizer.encode("the tide")) != "the tide") return EXIT_FAILURE;
#endif
  // Each of these names is also the C library's, and must find the right overload.
  const Tensor ours = sqrt(sum(pow(abs(tensor({3.0, -4.0}) + floor(rand({2}))), 2)));
  if (ours.item<double>() != sqrt(pow(3, 2) + pow(abs(-4), 2))) return EXIT_FAILURE;

  const Tensor weights = param(zeros({2, 1})), x = randn({32, 2}).realize();
  optim::SGD optimizer({weights}, {.lr = 0.25});
  const auto step = jit(
      [&](const Tensor& inputs, const Tensor& targets) { optimizer.step(mse_loss(matmul(inputs, weights), targets)); });
  const Tensor y = matmul(x, tensor({{2.0}, {-3.0}})).realize();
  for (int i = 0; i < 100; ++i) step(x, y);

#ifdef WITH_onnx
  const auto line = [&](const Tensor& inputs) { return matmul(inputs, weights); };
  save_onnx("line.onnx", TensorProgram(line, {{"x", f32, {"batch", 2}}}, {.outputs = {"y"}}));
#endif
  try {
    static_cast<void>(matmul(x, x));
  } catch (const ShapeError&) {  // thrown in one library and caught in another
    const std::vector<float> learnt = weights.to_vector<float>();
    std::cout.precision(4);
    std::cout << "weights " << learnt[0] << ' ' << learnt[1] << '\n';
  }
}
