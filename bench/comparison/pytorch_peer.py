"""Eager PyTorch. Its f32 is true f32."""

import contextlib
import gc
import re
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from . import startup
from .protocol import TRANSPOSITIONS, Array, Call, Case, Workload, thinned
from .pytorch_resnet import resnet50

# Is given what a user would compile: all of a call but `backward` and the optimiser.
Optimise = Callable[[Call], Call]
# It lasts from one case to the next, so that no call pays to enter it.
mode = contextlib.ExitStack()


def version(device: str) -> str:
    if device == "cpu":
        blas = "".join(re.findall(r"BLAS_INFO=(\w+)", torch.__config__.show())) or "unknown"
        return f"{torch.__version__}, eager, BLAS {blas}, {torch.get_num_threads()} threads"
    if not torch.cuda.is_available():
        raise ImportError(f"PyTorch {torch.__version__} finds no CUDA device")
    return f"{torch.__version__}, eager, CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"


def free_memory() -> None:
    """Many processes share the GPU."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def tensor_of(array: Array) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view({torch.uint16: torch.bfloat16, torch.uint8: torch.float8_e4m3fn}.get(tensor.dtype, tensor.dtype))


def prepare(case: Case, optimise: Optimise = lambda call: call) -> Workload | None:
    if case.kind.endswith("_start"):
        return startup.workload(
            f"import torch; a = torch.tensor({startup.MATRIX}, device='{case.device}'); print(a @ a)"
        )
    if case.kind.startswith("smollm2"):
        return None
    free_memory()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = case.precision == "tf32"
    torch.backends.cudnn.benchmark = True
    mode.close()
    mode.enter_context(torch.inference_mode(not case.kind.endswith(("_backward", "_step"))))
    call = call_for(case, {name: tensor_of(array) for name, array in case.inputs().items()}, optimise)

    def results() -> list[Array]:
        computed = call()
        tensors = computed if isinstance(computed, tuple) else [computed]
        return [thinned(tensor.detach()).float().cpu().numpy() for tensor in tensors]

    return Workload(call, results, torch.cuda.synchronize) if case.device == "cuda" else Workload(call, results)


def call_for(case: Case, inputs: dict[str, torch.Tensor], optimise: Optimise) -> Call:
    if case.kind.startswith(("gpt2", "llama")):
        from . import pytorch_language  # Only these cases need transformers.

        return pytorch_language.call_for(case, inputs, optimise)
    operands = [inputs.pop(name).to(case.device) for name in sorted(inputs) if name.isdigit()]
    inputs.update({name: weight.to(case.device) for name, weight in inputs.items()})
    match case.kind, operands:
        case "attention_backward" | "causal_attention_backward", [*qkv, gradient]:
            return with_backward(optimise(attention(case, [tensor.requires_grad_() for tensor in qkv])), qkv, gradient)
        case "sgd_step", [batch, labels]:
            return sgd_step(inputs, batch, labels, optimise)
        case "resnet50", [images]:
            # The faster layout, but for f32 on a GPU.
            plain = case.device == "cuda" and case.precision == "f32"
            layout = torch.contiguous_format if plain else torch.channels_last
            model = resnet50(inputs).to(memory_format=layout)
            run = as_graph if case.device == "cuda" else optimise
            return run(lambda: model(images.contiguous(memory_format=layout)))
    return optimise(operation(case, operands))


def operation(case: Case, operands: list[torch.Tensor]) -> Call:
    match case.kind, operands:
        case kind, [a, b] if kind in TRANSPOSITIONS:
            left, right = TRANSPOSITIONS[kind]
            return product(a.T if left else a, b.T if right else b)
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
        case "attention" | "causal_attention", _:
            return attention(case, operands)
    raise ValueError(f"PyTorch has no counterpart of {case.kind}")


def product(a: torch.Tensor, b: torch.Tensor) -> Call:
    if a.dtype != torch.float8_e4m3fn:
        return lambda: a @ b
    a_scale, b_scale = (torch.tensor(scale, device=a.device) for scale in (2.0, 0.5))
    # It takes the rows of one and the columns of the other, so other layouts pay for a copy.
    return lambda: torch._scaled_mm(a.contiguous(), b.T.contiguous().T, a_scale, b_scale, out_dtype=torch.bfloat16)


def as_graph(call: Call) -> Call:
    """Replays it as a CUDA graph."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        call()  # cuDNN chooses its algorithms, which it can't during a capture.
    with torch.cuda.graph(graph, stream=stream):
        result = call()

    def replay(operands: object = call) -> torch.Tensor:  # The graph doesn't keep what it reads alive.
        graph.replay()
        return result

    return replay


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


def attention(case: Case, qkv: list[torch.Tensor]) -> Call:
    causal, grouped = case.kind.startswith("causal"), qkv[0].shape != qkv[1].shape
    return lambda: functional.scaled_dot_product_attention(*qkv, is_causal=causal, enable_gqa=grouped)


def with_backward(forward: Call, operands: list[torch.Tensor], gradient: torch.Tensor) -> Call:
    def call() -> tuple[torch.Tensor, ...]:
        output = forward()
        return *torch.autograd.grad(output, operands, gradient), output

    return call


def sgd_step(weights: dict[str, torch.Tensor], batch: torch.Tensor, labels: torch.Tensor, optimise: Optimise) -> Call:
    hidden, output = ([nn.Parameter(weights[f"{layer}.{name}"]) for name in ("weight", "bias")] for layer in (0, 1))
    optimizer = torch.optim.SGD(hidden + output, lr=0.01, fused=True)
    forward = optimise(
        lambda: functional.cross_entropy(functional.linear(functional.linear(batch, *hidden).relu_(), *output), labels)
    )

    def call() -> tuple[torch.Tensor, ...]:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss, hidden[0], output[0]

    return call
