// Work for the tests of the runtime.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "tensor/checks.h"

namespace checks {

struct SmallNetwork {
  mind::nn::Linear hidden{8, 16}, output{16, 4};
  MIND_MEMBERS(hidden, output);
  mind::Tensor operator()(const mind::Tensor& x) const { return output(relu(hidden(x))); }
};

inline bool is_on_cpu() { return mind::zeros({}).device() == "cpu"; }

/// All the elements of all, in order.
inline Values all_values(const std::vector<mind::Tensor>& tensors) {
  Values joined;
  for (const mind::Tensor& tensor : tensors) std::ranges::copy(values(tensor).all, std::back_inserter(joined.all));
  return joined;
}

/// The mean of each row, `count` times over, as products. A matrix of ones stays that.
inline mind::Tensor many_products(mind::Tensor x, int count) {
  const int64_t side = x.size(1).value();
  const mind::Tensor means = mind::full({side, side}, 1.0 / static_cast<double>(side)).realize();
  for (int i = 0; i < count; ++i) x = matmul(x, means);
  return x;
}

/// Calls a function again and again on another thread, while it lives.
class Repeating {
 public:
  explicit Repeating(const std::function<void()>& action)
      : thread_([action](const std::stop_token& token) {
          for (; !token.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) action();
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace checks
