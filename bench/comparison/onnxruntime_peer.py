"""ONNX Runtime's CPU provider, with all of its graph optimisations."""

import io
import warnings

import onnx
import onnxruntime

from .protocol import Array, Case, Workload, threads

# In ONNX's own syntax, from the operands a, b and c to y.
GRAPHS = {
    "add": "y = Add(a, b)",
    "matmul": "y = Gemm(a, b)",
    "matmul_at_b": "y = Gemm<transA = 1>(a, b)",
    "matmul_a_bt": "y = Gemm<transB = 1>(a, b)",
    "gelu_chain": """one = Constant<value_float = 1.0>() half = Constant<value_float = 0.5>()
        product = Mul(a, b) x = Add(product, one) gelu = Gelu<approximate = "tanh">(x) y = Mul(gelu, half)""",
    "softmax": "y = Softmax(a)",
    "layer_norm": """width = Shape<start = 1>(a) ones = ConstantOfShape<value = float[1] {1}>(width)
        y = LayerNormalization(a, ones)""",
    "sum": "y = ReduceSum<keepdims = 0>(a)",
    "sum_rows": "axes = Constant<value_ints = [1]>() y = ReduceSum<keepdims = 0>(a, axes)",
    "sum_columns": "axes = Constant<value_ints = [0]>() y = ReduceSum<keepdims = 0>(a, axes)",
    "transpose": "y = Transpose(a)",
    "conv_relu": "x = Conv<pads = {pads}, strides = {strides}, group = {groups}>(a, b) y = Relu(x)",
    "causal_attention": "y = Attention<is_causal = 1>(a, b, c)",
}
# The first release whose CPU provider has the Attention of operator set 23.
OLDEST = (1, 23)


def version(device: str) -> str:
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < OLDEST:
        raise ImportError(f"{onnxruntime.__version__} is too old")
    return f"{onnxruntime.__version__}, {threads()} threads"


def prepare(case: Case) -> Workload | None:
    if case.precision != "f32":
        return None
    if case.kind.startswith("onnx_"):
        inputs_and_path = case.inputs()
        return session_for(inputs_and_path.pop("path").tobytes().decode(), inputs_and_path)
    if case.kind == "resnet50":
        weights = case.inputs()
        images = weights.pop("0")
        model = exported_resnet(weights, images)
        return session_for(model, {"a": images}) if model else None
    if case.kind not in GRAPHS:
        return None
    body, operands = GRAPHS[case.kind], dict(zip("abc", case.operands(), strict=False))
    if case.kind == "conv_relu":
        *_, kernel, stride, groups = case.extents
        body = body.format(pads=[kernel // 2] * 4, strides=[stride] * 2, groups=groups)
    inputs = ", ".join(f"float{list(array.shape)} {name}" for name, array in operands.items())
    graph = f'<ir_version: 11, opset_import: ["": 23]> operation ({inputs}) => (float[] y) {{ {body} }}'
    return session_for(onnx.parser.parse_model(graph).SerializeToString(), operands)


def exported_resnet(weights: dict[str, Array], images: Array) -> bytes | None:
    """None without PyTorch, which nothing else here needs."""
    try:
        import torch

        from .pytorch_resnet import resnet50
    except ImportError:
        return None
    model, file = resnet50({name: torch.from_numpy(array) for name, array in weights.items()}), io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The newer exporter needs one more package.
        torch.onnx.export(model, (torch.from_numpy(images),), file, input_names=["a"], output_names=["y"], dynamo=False)
    return file.getvalue()


def session_for(model: bytes | str, operands: dict[str, Array]) -> Workload:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    # With a binding, nothing is converted or copied in a call.
    binding = session.io_binding()
    for name, array in operands.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)

    def results() -> list[Array]:
        session.run_with_iobinding(binding)
        return list(binding.copy_outputs_to_cpu())

    return Workload(lambda: session.run_with_iobinding(binding), results)
