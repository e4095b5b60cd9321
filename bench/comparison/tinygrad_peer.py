"""tinygrad's CPU or CUDA backend under TinyJit, with its default settings."""

import importlib.metadata
import itertools
import shutil
from collections.abc import Callable

from tinygrad import Context, Device, Tensor, TinyJit, dtypes, nn
from tinygrad.helpers import ALLOW_TF32, DEV

from . import startup
from .protocol import Array, Case, Workload, thinned, threads

OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "add": lambda a, b: a + b,
    "matmul": lambda a, b: a @ b,
    "matmul_at_b": lambda a, b: a.T @ b,
    "matmul_a_bt": lambda a, b: a @ b.T,
    "matmul_at_bt": lambda a, b: a.T @ b.T,
    "gelu_chain": lambda a, b: (a * b + 1).gelu() * 0.5,
    "softmax": lambda a: a.softmax(),
    "layer_norm": lambda a: a.layernorm(),
    "sum": lambda a: a.sum(),
    "sum_rows": lambda a: a.sum(1),
    "sum_columns": lambda a: a.sum(0),
    "transpose": lambda a: a.T.contiguous(),
    "attention": lambda q, k, v: q.scaled_dot_product_attention(k, v, enable_gqa=q.shape != k.shape),
    "causal_attention": lambda q, k, v: q.scaled_dot_product_attention(
        k, v, is_causal=True, enable_gqa=q.shape != k.shape
    ),
}


def version(device: str) -> str:
    DEV.value = device.upper()
    if device == "cuda":
        return f"{importlib.metadata.version('tinygrad')}, {Device['CUDA'].renderer.__class__.__name__}"
    if not shutil.which("clang"):
        raise ImportError("it needs clang")
    return f"{importlib.metadata.version('tinygrad')}, {threads()} threads"


def tensor_of(array: Array) -> Tensor:
    tensor = Tensor(array)
    return (tensor.bitcast(dtypes.bfloat16).contiguous() if array.dtype == "uint16" else tensor).realize()


def prepare(case: Case) -> Workload | None:
    if case.kind.endswith("_start"):
        return process(case)
    device = Device[Device.DEFAULT]
    device.allocator.free_cache()
    if case.kind not in (*OPERATIONS, "conv_relu", "sgd_step") or case.precision == "fp8":
        return None
    ALLOW_TF32.value = int(case.precision == "tf32")
    inputs = {name: tensor_of(array) for name, array in case.inputs().items()}
    operands = [inputs.pop(name) for name in sorted(inputs) if name.isdigit()]
    function = TinyJit(sgd_step(inputs) if case.kind == "sgd_step" else operation(case))

    def results() -> list[Array]:
        arrays = [thinned(tensor).float().numpy().copy() for tensor in function(*operands)]
        function(*operands)  # The second call captures, and those after it replay.
        return arrays

    return Workload(lambda: function(*operands), results, device.synchronize)


def operation(case: Case) -> Callable[..., list[Tensor]]:
    if case.kind == "conv_relu":
        *_, kernel, stride, groups = case.extents
        return lambda a, b: [a.conv2d(b, groups=groups, stride=stride, padding=kernel // 2).relu().realize()]
    return lambda *operands: [OPERATIONS[case.kind](*operands).realize()]


def sgd_step(weights: dict[str, Tensor]) -> Callable[..., list[Tensor]]:
    optimizer = nn.optim.SGD(list(weights.values()), lr=0.01)

    def step(batch: Tensor, labels: Tensor) -> list[Tensor]:
        with Context(TRAINING=1):
            optimizer.zero_grad()
            hidden = batch.linear(weights["0.weight"].T, weights["0.bias"]).relu()
            loss = hidden.linear(weights["1.weight"].T, weights["1.bias"]).sparse_categorical_crossentropy(labels)
            loss.backward().realize(*optimizer.schedule_step())
        return [loss, weights["0.weight"], weights["1.weight"]]

    return step


def process(case: Case) -> Workload:
    caches = itertools.count() if case.kind == "cold_start" else itertools.repeat(0)
    return startup.workload(
        f"from tinygrad import Tensor; a = Tensor({startup.MATRIX}); print((a @ a).tolist())",
        lambda: {"DEV": case.device.upper(), "CACHEDB": str(case.folder / f"tinygrad{next(caches)}.db")},
    )
