#include "device/device.h"

#include <chrono>
#include <future>
#include <thread>

#include "device/channel.h"
#include "device/launch_graph.h"
#include "mind/error.h"
#include "support/format.h"

namespace mind::device {

std::string Backend::compile_until(const Source& source, const support::Stop& stop) const {
  if (!stop.has_deadline()) return compile(source);
  std::packaged_task<std::string()> task([this, source] { return compile(source); });
  std::future<std::string> binary = task.get_future();
  std::thread(std::move(task)).detach();
  while (binary.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) stop.check("a compiler");
  return binary.get();
}

std::string Backend::compile_batch(std::span<const Source> /*sources*/, const support::Stop& /*stop*/) const {
  throw CompileError("this backend compiles one kernel at a time");
}

bool Device::has_reached(Fence /*fence*/) {
  synchronize();
  return true;
}

double Device::time(const std::function<void()>& work) {
  synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::unique_ptr<LaunchGraph> Device::record(std::span<const LaunchNode> /*nodes*/) { return nullptr; }

std::shared_ptr<const Kernel> Device::load_effect(const support::Effect& effect) {
  struct OnTheHost final : Kernel {
    explicit OnTheHost(const support::Effect& given) : effect(given) {}
    void launch(const Launch& launch) const override { effect.run(launch.slots); }
    const support::Effect& effect;
  };
  if (!is_host()) support::fail<DeviceError>("{} cannot run {}", name(), effect.name);
  return std::make_shared<OnTheHost>(effect);
}

std::unique_ptr<Channel> Device::open_channel() {
  support::fail<DeviceError>("{} cannot work in the caller's buffers; cpu, cuda and hip can", name());
}

}  // namespace mind::device
