"""Checks exported models with onnx.checker, and compares ONNX Runtime's results with MIND's. Needs those two packages
and safetensors, and no network.

Usage: python scripts/check_export.py [--bin FOLDER] [--demo] [--tests] [LANGUAGE MODEL FOLDER]...
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import safetensors
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parent.parent
TYPES = {"BOOL": "BOOL", "F64": "DOUBLE", "F32": "FLOAT", "F16": "FLOAT16", "BF16": "BFLOAT16"}
TYPES |= {"F8_E4M3": "FLOAT8E4M3FN", "F8_E5M2": "FLOAT8E5M2"}
TYPES |= {
    f"{short}{bits}": f"{long}{bits}" for short, long in [("I", "INT"), ("U", "UINT")] for bits in (8, 16, 32, 64)
}
# ONNX Runtime's Python interface neither takes nor gives these.
UNCOMMON = {onnx.TensorProto.BFLOAT16, onnx.TensorProto.FLOAT8E4M3FN, onnx.TensorProto.FLOAT8E5M2}

# What was checked, what was measured, and whether it passed.
Finding = tuple[str, str, bool]


def run(*command: object, **environment: str) -> None:
    subprocess.run([str(word) for word in command], check=True, env=os.environ | environment, stdout=subprocess.DEVNULL)


def open_checked(path: Path) -> Any:
    onnx.checker.check_model(path, full_check=True)
    model = onnx.load(path)
    for port in [*model.graph.input, *model.graph.output]:
        kind = port.type.tensor_type.elem_type
        if kind not in UNCOMMON:
            continue
        inner, outer = port.name, "f32:" + port.name
        if port in model.graph.input:
            unsaturated = {} if kind == onnx.TensorProto.BFLOAT16 else {"saturate": 0}
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [outer], [inner], to=kind, **unsaturated))
        else:
            model.graph.node.append(onnx.helper.make_node("Cast", [inner], [outer], to=onnx.TensorProto.FLOAT))
        port.name, port.type.tensor_type.elem_type = outer, onnx.TensorProto.FLOAT
    return onnxruntime.InferenceSession(model.SerializeToString())


def operators(path: Path) -> Finding:
    counts = Counter(node.op_type for node in onnx.load(path, load_external_data=False).graph.node)
    return "operators", ", ".join(f"{count} {name}" for name, count in counts.most_common()), True


def close(name: str, theirs: Any, ours: Any) -> Finding:
    error = float(np.abs(theirs - ours).max() / np.abs(ours).max())
    return name, f"differ by {error:.1e} of the greatest", theirs.shape == ours.shape and error <= 1e-4


def check_demo(programs: Path, scratch: Path) -> Iterator[Finding]:
    path, record = scratch / "demo.onnx", scratch / "demo.safetensors"
    run(programs / "fashion_mnist", "--epochs", 1, "--export", path, "--record", record)
    session, ours = open_checked(path), load_file(record)
    yield operators(path)
    for batch in (1, 7, 128, len(ours["images"])):
        (logits,) = session.run(None, {"images": ours["images"][-batch:]})
        yield close(f"logits of {batch} images", logits, ours["logits"][-batch:])


def check_language_model(programs: Path, scratch: Path, folder: Path) -> Iterator[Finding]:
    path, given, record = scratch / "model.onnx", scratch / "input.safetensors", scratch / "output.safetensors"
    run(programs / "generate", folder, "The", "--tokens", 1, "--export", path)
    session = open_checked(path)
    yield operators(path)
    generator = np.random.default_rng(0)
    for batch, length in [(1, 1), (3, 17), (2, 130), (1, 1000)]:
        tokens, rows = generator.integers(0, session.get_outputs()[0].shape[2], (batch, length)), []
        for prompt in tokens:
            one = np.array(1)
            unused = {"texts": np.zeros(1, np.uint8), "sizes": np.array([1]), "count": one, "compared": one}
            save_file({"prompt": prompt, **unused}, given)
            run(programs / "probe", folder, given, record)
            rows.append(load_file(record)["logits"])
        yield close(f"logits of {batch} x {length} tokens", session.run(None, {"tokens": tokens})[0], np.stack(rows))


def read_record(path: Path) -> tuple[dict[str, Any], float]:
    arrays = {}
    for name, entry in safetensors.deserialize(path.read_bytes()):
        kind = onnx.TensorProto.DataType.Value(TYPES[entry["dtype"]])
        array = np.frombuffer(entry["data"], onnx.helper.tensor_dtype_to_np_dtype(kind)).reshape(entry["shape"])
        arrays["f32:" + name if kind in UNCOMMON else name] = array.astype(np.float32) if kind in UNCOMMON else array
    return arrays, float(arrays.pop("tolerance"))


def differences(path: Path) -> Iterator[str]:
    session = open_checked(path)
    for record in sorted(path.parent.glob(path.stem + ".*.safetensors")):
        ours, tolerance = read_record(record)
        results = session.run(None, {port.name: ours[port.name] for port in session.get_inputs()})
        for port, theirs in zip(session.get_outputs(), results, strict=True):
            wanted = ours[port.name]
            if (theirs.shape, theirs.dtype) != (wanted.shape, wanted.dtype):
                yield f"{port.name} is {theirs.dtype}{theirs.shape}, not {wanted.dtype}{wanted.shape}"
                continue
            real = wanted.dtype.kind == "f"
            same = np.isclose(theirs, wanted, tolerance, tolerance, equal_nan=True) if real else theirs == wanted
            if not same.all():
                at = int(np.argmin(same))
                yield f"{record.name}: element {at} of {port.name} is {theirs.flat[at]}, not {wanted.flat[at]}"


def check_tests(programs: Path, scratch: Path) -> Iterator[Finding]:
    run(programs.parent / "test/mind_tests", "--test-case=export:*", MIND_TEST_EXPORT_DIR=str(scratch))
    paths, agreeing = sorted(scratch.glob("*.onnx")), 0
    for path in paths:
        try:
            found = list(differences(path))
        except Exception as error:  # ONNX Runtime's errors have no common base.
            found = [str(error)]
        agreeing += not found
        yield from ((path.stem, difference, False) for difference in found)
    yield "models that agree", f"{agreeing} of {len(paths)}", 0 < agreeing == len(paths)


def report(title: str, findings: Iterator[Finding]) -> bool:
    print(title)
    passed = True
    for name, measured, good in findings:
        print(f"  {'ok' if good else 'FAILED':6} {name}: {measured}", flush=True)
        passed &= good
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.split(". Needs")[0])
    parser.add_argument("folders", nargs="*", type=Path, help="models, as the Hugging Face client downloads them")
    parser.add_argument("--bin", type=Path, default=ROOT / "build-test/bin", help="holds the examples")
    parser.add_argument("--demo", action="store_true", help="checks the demo's network, after one epoch")
    parser.add_argument("--tests", action="store_true", help="checks each model that the tests export")
    arguments = parser.parse_args()
    if not (arguments.folders or arguments.demo or arguments.tests):
        parser.error("give a model's folder, --demo or --tests")
    programs = arguments.bin.resolve()
    with tempfile.TemporaryDirectory() as made:
        scratch, passed = Path(made), []
        if arguments.tests:
            passed.append(report("tests", check_tests(programs, scratch)))
        if arguments.demo:
            passed.append(report("demo", check_demo(programs, scratch)))
        passed += [report(folder.name, check_language_model(programs, scratch, folder)) for folder in arguments.folders]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
