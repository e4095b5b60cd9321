"""Eager PyTorch, in true f32."""

import re
from collections.abc import Callable

import torch
from torch.nn import functional

from .protocol import EPOCHS, GPU_CALLS_PER_WAIT, Request, Result, median_seconds, parse_case
from .pytorch_training import epoch_seconds


def measure(request: Request) -> Result:
    gpu = request.device == "cuda"
    if gpu and not torch.cuda.is_available():
        raise ImportError(f"PyTorch {torch.__version__} finds no CUDA device")
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True

    # The epochs go first, so that the first of them is as cold as ours.
    seconds = dict(zip(EPOCHS, epoch_seconds(request.data, request.device), strict=False)) if request.epochs else {}
    with torch.inference_mode():
        for name in request.operations:
            if (call := prepare(name, request.device)) is None:
                continue
            seconds[name] = (
                median_seconds(call, torch.cuda.synchronize, GPU_CALLS_PER_WAIT) if gpu else median_seconds(call)
            )
    return Result(version(gpu), seconds)


def prepare(name: str, device: str) -> Callable[[], object] | None:
    def normal(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device=device)

    match parse_case(name):
        case "matmul", [m, k, n]:
            a, b = normal(m, k), normal(k, n)
            return lambda: a @ b
        case "matmul_at_b", [m, k, n]:
            a, b = normal(k, m), normal(k, n)
            return lambda: a.T @ b
        case "matmul_a_bt", [m, k, n]:
            a, b = normal(m, k), normal(n, k)
            return lambda: a @ b.T
        case "gelu_chain", shape:
            a, b = normal(*shape), normal(*shape)
            return lambda: functional.gelu(a * b + 1, approximate="tanh") * 0.5
        case "softmax", shape:
            a = normal(*shape)
            return lambda: a.softmax(-1)
        case "layer_norm", shape:
            a = normal(*shape)
            return lambda: functional.layer_norm(a, shape[-1:])
        case "sum", shape:
            a = normal(*shape)
            return lambda: a.sum()
        case "sum_rows" | "sum_columns" as operation, shape:
            a, axis = normal(*shape), int(operation == "sum_rows")
            return lambda: a.sum(axis)
        case "add", shape:
            a, b = normal(*shape), normal(*shape)
            return lambda: a + b
        case "conv_relu", [batch, channels, side, filters, kernel, stride, groups]:
            a, b = normal(batch, channels, side, side), normal(filters, channels // groups, kernel, kernel)
            return lambda: functional.conv2d(a, b, None, stride, kernel // 2, 1, groups).relu_()
        case "causal_attention", shape:
            a, b, c = normal(*shape), normal(*shape), normal(*shape)
            return lambda: functional.scaled_dot_product_attention(a, b, c, is_causal=True)
    return None


def version(gpu: bool) -> str:
    if gpu:
        return f"{torch.__version__}, eager, CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}, no TF32"
    blas = "".join(re.findall(r"BLAS_INFO=(\w+)", torch.__config__.show())) or "unknown"
    return f"{torch.__version__}, eager, BLAS {blas}, {torch.get_num_threads()} threads"
