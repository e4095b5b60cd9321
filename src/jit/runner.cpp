#include "jit/runner.h"

#include <algorithm>

#include "jit/executable.h"

namespace mind::exec {
namespace {

class DirectRunner final : public Runner {
 public:
  DirectRunner(std::shared_ptr<const Executable> executable, Context& context, device::Channel& channel)
      : executable_(std::move(executable)),
        context_(context),
        channel_(channel),
        arena_(executable_->device(), executable_->schedule().arena_bytes, context.account()),
        kept_(executable_->device(), executable_->schedule().kept_bytes, context.account()),
        words_(executable_->word_count()) {
    for (const auto& stretch : executable_->stretches()) stretches_.push_back(stretch ? stretch->twin() : nullptr);
    executable_->reserve(channel);
  }

  std::optional<int> donor(size_t output) const override { return executable_->donor(output); }

  void run(const Arguments& arguments, std::span<const StoragePtr> outputs, const support::Stop& stop) override {
    bool overwrites = false;
    for (size_t output = 0; output < outputs.size(); ++output) {
      overwrites |= donor(output) && outputs[output] == arguments.inputs[*donor(output)].storage;
    }
    const Frame frame{arguments,  outputs, arena_.address(), kept_.address(), stop,
                      overwrites, words_,  stretches_,       &channel_};
    const auto is_volatile = [&](int input) { return arguments.inputs[input].storage->is_volatile(); };
    if (!is_kept_) executable_->run_steady(frame, context_);
    is_kept_ = is_kept_ || std::ranges::none_of(executable_->steady_inputs(), is_volatile);
    executable_->run_rest(frame, context_);
    for (size_t output = 0; output < outputs.size(); ++output) {
      const device::Address from = executable_->address_of(executable_->schedule().outputs[output], frame);
      const device::Address to = outputs[output]->address();
      if (from != to) channel_.copy(to, from, executable_->output_bytes(output, arguments.symbols));
    }
  }

  void refresh() override { is_kept_ = false; }

  void freeze() override {
    for (const auto& stretch : stretches_) {
      if (stretch) stretch->freeze();
    }
  }

 private:
  const std::shared_ptr<const Executable> executable_;
  Context& context_;
  device::Channel& channel_;
  const Storage arena_, kept_;
  bool is_kept_ = false;
  std::vector<uint64_t> words_;
  Stretches stretches_;
};

class CopyingRunner final : public Runner {
 public:
  CopyingRunner(std::shared_ptr<const Plan> plan, Context& context, device::Device& device, device::Channel& channel)
      : plan_(std::move(plan)), context_(context), device_(device), channel_(channel) {}

  void run(const Arguments& arguments, std::span<const StoragePtr> outputs, const support::Stop& stop) override {
    channel_.synchronize();  // its stream may not be the device's
    const std::vector<StoragePtr> results = plan_->run_until(stop, context_, arguments);
    for (size_t i = 0; i < outputs.size(); ++i)
      device_.copy(outputs[i]->address(), results[i]->address(), results[i]->bytes());
    device_.synchronize();
  }

 private:
  const std::shared_ptr<const Plan> plan_;
  Context& context_;
  device::Device& device_;
  device::Channel& channel_;
};

}  // namespace

std::unique_ptr<Runner> make_direct_runner(std::shared_ptr<const Executable> executable, Context& context,
                                           device::Channel& channel) {
  return std::make_unique<DirectRunner>(std::move(executable), context, channel);
}

std::unique_ptr<Runner> make_copying_runner(std::shared_ptr<const Plan> plan, Context& context, device::Device& device,
                                            device::Channel& channel) {
  return std::make_unique<CopyingRunner>(std::move(plan), context, device, channel);
}

}  // namespace mind::exec
