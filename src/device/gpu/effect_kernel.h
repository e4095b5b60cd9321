// Another library's work on a GPU's stream.
#pragma once

#include "device/gpu/stream_channel.h"

namespace mind::device::gpu {

struct EffectKernel final : Kernel {
  EffectKernel(const Context& owner, const support::Effect& given) : context(owner), effect(given) {}

  void launch(const Launch& launch) const override {
    effect.run(launch.slots);
    const ContextScope api(context);
    effect.enqueue(launch.slots, StreamChannel::stream_of(launch.channel, api));
  }

  const Context& context;
  const support::Effect& effect;
};

}  // namespace mind::device::gpu
