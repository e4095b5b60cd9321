"""The ratios that MIND is held to on the CPU."""

from dataclasses import dataclass

from .contest import Row


@dataclass(frozen=True)
class Target:
    ratio: float
    # The fastest of them counts.
    peers: tuple[str, ...] = ("PyTorch",)
    # A case with a title is in the chart.
    title: str = ""

    def rival(self, row: Row) -> str | None:
        return min((peer for peer in self.peers if peer in row.seconds), key=row.ratio, default=None)


BLAS = ("PyTorch", "OpenBLAS")
ANY_OTHER = Target(0.7)
TARGETS = {
    "matmul/1024x1024x1024": Target(1, BLAS, "Matrix product, 1024³"),
    "matmul/1021x1021x1021": Target(1, BLAS),
    "matmul/2048x2048x2048": Target(1, BLAS, "Matrix product, 2048³"),
    "matmul/64x768x3072": Target(1, BLAS),
    "matmul_at_b/1024x1024x1024": Target(1, BLAS),
    "matmul_a_bt/1024x1024x1024": Target(1, BLAS),
    "matmul_a_bt/1x4096x4096": Target(1, title="Matrix times vector"),
    "gelu_chain/4096x1024": Target(3, title="Elementwise chain"),
    "softmax/4096x1024": Target(1.1, title="Softmax"),
    "layer_norm/4096x1024": Target(1.1, title="Layer norm"),
    "sum/4096x1024": Target(0.95, title="Sum"),
    "conv_relu/8x128x28x128x3x1x1": Target(1, title="Convolution and ReLU"),
    "causal_attention/1x12x512x64": Target(1.3, title="Causal attention"),
    "add/16": Target(2),
    "sgd_step/32x784x256x10": Target(2.5, title="Training step of an MLP"),
    "resnet50/1": Target(1.1, ("ONNXRuntime",), "ResNet-50, one image"),
    "smollm2/64": Target(1, ("llama.cpp",), "SmolLM2-135M, decoding"),
    "cold_start": Target(15, title="First result, empty cache"),
    "warm_start": Target(100),
    "demo_epoch/first": Target(2),
    "demo_epoch/second": Target(2, title="Training epoch of a CNN"),
}


def target_of(row: Row) -> Target:
    return TARGETS.get(row.case, ANY_OTHER)
