"""Eager PyTorch, in true f32."""

import contextlib
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from . import startup
from .protocol import Array, Case, Workload
from .pytorch_resnet import resnet50

Call = Callable[[], Any]
WITH_GRADIENTS = ("causal_attention_backward", "sgd_step")
# It lasts from one case to the next, so that no call pays to enter it.
mode = contextlib.ExitStack()


def version(device: str) -> str:
    if device == "cpu":
        blas = "".join(re.findall(r"BLAS_INFO=(\w+)", torch.__config__.show())) or "unknown"
        return f"{torch.__version__}, eager, BLAS {blas}, {torch.get_num_threads()} threads"
    if not torch.cuda.is_available():
        raise ImportError(f"PyTorch {torch.__version__} finds no CUDA device")
    return f"{torch.__version__}, eager, CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}, no TF32"


def prepare(case: Case) -> Workload | None:
    if case.kind.endswith("_start"):
        return startup.workload(
            f"import torch; a = torch.tensor({startup.MATRIX}, device='{case.device}'); print(a @ a)"
        )
    if case.kind.startswith("smollm2"):
        return None
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    mode.close()
    mode.enter_context(torch.inference_mode(case.kind not in WITH_GRADIENTS))
    call = call_for(case, {name: torch.from_numpy(array).to(case.device) for name, array in case.inputs().items()})

    def results() -> list[Array]:
        computed = call()
        return [tensor.detach().cpu().numpy() for tensor in (computed if isinstance(computed, tuple) else [computed])]

    return Workload(call, results, torch.cuda.synchronize) if case.device == "cuda" else Workload(call, results)


def call_for(case: Case, inputs: dict[str, torch.Tensor]) -> Call:
    operands = [inputs.pop(name) for name in sorted(inputs) if name.isdigit()]
    match case.kind, operands:
        case "matmul", [a, b]:
            return lambda: a @ b
        case "matmul_at_b", [a, b]:
            return lambda: a.T @ b
        case "matmul_a_bt", [a, b]:
            return lambda: a @ b.T
        case "add", [a, b]:
            return lambda: a + b
        case "gelu_chain", [a, b]:
            return lambda: functional.gelu(a * b + 1, approximate="tanh") * 0.5
        case "softmax", [a]:
            return lambda: a.softmax(-1)
        case "layer_norm", [a]:
            return lambda: functional.layer_norm(a, case.extents[-1:])
        case "sum", [a]:
            return lambda: a.sum()
        case "sum_rows", [a]:
            return lambda: a.sum(1)
        case "sum_columns", [a]:
            return lambda: a.sum(0)
        case "transpose", [a]:
            return lambda: a.T.contiguous()
        case "conv_relu", [a, b]:
            settings = convolution_settings(case)
            return lambda: functional.conv2d(a, b, None, *settings).relu_()
        case "conv_input_grad" | "conv_weight_grad", [a, b, gradient]:
            return convolution_gradient(case, a, b, gradient)
        case "causal_attention", _:
            return lambda: functional.scaled_dot_product_attention(*operands, is_causal=True)
        case "causal_attention_backward", [*qkv, gradient]:
            return attention_with_backward([tensor.requires_grad_() for tensor in qkv], gradient)
        case "sgd_step", [a, labels]:
            return sgd_step(inputs, a, labels)
        case "resnet50", [images]:
            # The faster layout on a CPU, and in f32 the slower on a GPU.
            layout = torch.channels_last if case.device == "cpu" else torch.contiguous_format
            model = resnet50(inputs).to(memory_format=layout)
            return lambda: model(images.contiguous(memory_format=layout))
    raise ValueError(f"PyTorch has no counterpart of {case.kind}")


def convolution_settings(case: Case) -> tuple[int, int, int, int]:
    """Stride, padding, dilation and groups."""
    *_, kernel, stride, groups = case.extents
    return stride, kernel // 2, 1, groups


def convolution_gradient(case: Case, images: torch.Tensor, weight: torch.Tensor, gradient: torch.Tensor) -> Call:
    """As autograd calls it."""
    *sizes, groups = convolution_settings(case)
    position = int(case.kind == "conv_weight_grad")
    settings = *([size] * 2 for size in sizes), False, [0, 0], groups, [number == position for number in range(3)]
    return lambda: torch.ops.aten.convolution_backward(gradient, images, weight, None, *settings)[position]


def attention_with_backward(qkv: list[torch.Tensor], gradient: torch.Tensor) -> Call:
    def call() -> tuple[torch.Tensor, ...]:
        output = functional.scaled_dot_product_attention(*qkv, is_causal=True)
        return *torch.autograd.grad(output, qkv, gradient), output

    return call


def sgd_step(weights: dict[str, torch.Tensor], batch: torch.Tensor, labels: torch.Tensor) -> Call:
    hidden, output = ([nn.Parameter(weights[f"{layer}.{name}"]) for name in ("weight", "bias")] for layer in (0, 1))
    optimizer = torch.optim.SGD(hidden + output, lr=0.01, fused=True)

    def call() -> tuple[torch.Tensor, ...]:
        optimizer.zero_grad()
        loss = functional.cross_entropy(functional.linear(functional.linear(batch, *hidden).relu_(), *output), labels)
        loss.backward()
        optimizer.step()
        return loss, hidden[0], output[0]

    return call
