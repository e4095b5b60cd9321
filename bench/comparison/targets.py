"""The ratios that MIND is held to."""

from dataclasses import dataclass

from .contest import FIRST_CALL, Row


@dataclass(frozen=True)
class Target:
    ratio: float
    # The fastest of them counts. With none, the ratio is a share of the memory's bandwidth.
    peers: tuple[str, ...] = ("PyTorch",)
    # A case with a title is in the chart.
    title: str = ""

    def rival(self, row: Row) -> str | None:
        return min((peer for peer in self.peers if peer in row.seconds), key=row.ratio, default=None)


BLAS = ("PyTorch", "OpenBLAS")
CPU_TARGETS = {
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
    "onnx_resnet50/1": Target(1.1, ("ONNXRuntime",)),
    "onnx_minilm/1x128": Target(1.1, ("ONNXRuntime",)),
    "smollm2/64": Target(1, ("llama.cpp",), "SmolLM2-135M, decoding"),
    "cold_start": Target(15, title="First result, empty cache"),
    "warm_start": Target(100),
    "demo_epoch/first": Target(2),
    "demo_epoch/second": Target(2, title="Training epoch of a CNN"),
}
BEST = ("PyTorch", "torch.compile")
GPU_TARGETS = {
    "matmul/4096x4096x4096/bf16": Target(0.9, BEST, "Matrix product, bf16"),
    "matmul/4096x4096x4096/f16": Target(0.9, BEST),
    "matmul/8192x8192x8192/bf16": Target(0.9, BEST),
    "matmul/8192x768x3072/bf16": Target(0.9, BEST),
    "matmul_at_b/4096x4096x4096/bf16": Target(0.9, BEST),
    "matmul_a_bt/4096x4096x4096/bf16": Target(0.9, BEST),
    "matmul_at_bt/4096x4096x4096/bf16": Target(0.9, BEST),
    "matmul/4096x4096x4096/tf32": Target(0.8, BEST),
    "matmul_a_bt/4096x4096x4096/fp8": Target(0.8, BEST, "Matrix product, fp8"),
    "matmul/4096x4096x4096": Target(0.85, BEST, "Matrix product, f32"),
    "matmul_a_bt/1x16384x16384/bf16": Target(0.97, BEST, "Matrix times vector"),
    "gelu_chain/16384x4096": Target(0.97, BEST, "Elementwise chain"),
    "softmax/16384x4096": Target(0.95, BEST, "Softmax"),
    "layer_norm/16384x4096": Target(0.95, BEST, "Layer norm"),
    "sum/16384x4096": Target(0.95, BEST, "Sum"),
    "conv_relu/64x128x28x128x3x1x1/bf16": Target(0.9, BEST, "Convolution and ReLU"),
    "causal_attention/4x16x4096x128/bf16": Target(0.8, BEST, "Causal attention"),
    "causal_attention_backward/4x16x4096x128/bf16": Target(0.6, BEST, "The same with gradients"),
    "sgd_step/32x784x256x10": Target(15, BEST, "Training step of an MLP"),
    "resnet50/1/bf16": Target(1.3, title="ResNet-50, one image"),
    "resnet50/64/bf16": Target(1.1, title="ResNet-50, 64 images"),
    "gpt2_step/8x1024x12/bf16": Target(0.9, BEST, "GPT-2, training step"),
    "gpt2_step/8x1024x12/bf16" + FIRST_CALL: Target(5, ("torch.compile",), "Compiling that step"),
    "gpt2_decode/128/bf16": Target(12, title="GPT-2, decoding"),
    "llama_decode/128/bf16": Target(0.65, ()),
}
TARGETS = {"cpu": CPU_TARGETS, "cuda": GPU_TARGETS}
ANY_OTHER = {"cpu": Target(0.7), "cuda": Target(0.5, BEST)}


def target_of(row: Row, device: str) -> Target:
    imported = Target(0.7, ("ONNXRuntime",))
    return TARGETS[device].get(row.case, imported if row.case.startswith("onnx_") else ANY_OTHER[device])
