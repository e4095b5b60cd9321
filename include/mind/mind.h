// All of MIND.
#pragma once

#include "mind/device.h"
#include "mind/dtype.h"
#include "mind/error.h"
#include "mind/grad.h"
#include "mind/jit.h"
#include "mind/layers.h"
#include "mind/ops.h"
#include "mind/optim.h"
#include "mind/runtime.h"
#include "mind/shape.h"
#include "mind/tensor.h"
