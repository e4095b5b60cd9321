"""Compares imported models with ONNX Runtime, at several batch sizes and lengths from one load.

Usage: python scripts/check_onnx.py LIBRARY MODEL.onnx...

LIBRARY is the libmind_c.so of a build with -DBUILD_SHARED_LIBS=ON. scripts/fetch_onnx_models.py makes some models.
They run on the device that MIND_DEVICE names.
"""

import argparse
import ctypes
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy
import onnxruntime
from safetensors.numpy import load_file, save_file

# For the dynamic axes, in the order of their first mention.
EXTENTS = [(1, 128), (1, 100), (3, 37), (4, 1), (2, 300), (5, 64)]
# As a share of an output's largest element.
TOLERANCE = 1e-4

Arrays = dict[str, Any]


class Program:
    def __init__(self, library: Path, model: Path) -> None:
        self.library, self.handle = ctypes.CDLL(str(library.resolve())), ctypes.c_void_p()
        self.library.mind_last_error.restype = ctypes.c_char_p
        self.call("program_load", None, bytes(model), None, ctypes.byref(self.handle))

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"mind_{name}")(*arguments) != 0:
            sys.exit(f"error: {self.library.mind_last_error().decode()}")

    def run(self, inputs: Arrays) -> Arrays:
        given, results = ctypes.c_void_p(), ctypes.c_void_p()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "tensors.safetensors")
            save_file(inputs, path)
            self.call("tensor_map_load_safetensors", None, bytes(path), ctypes.byref(given))
            self.call("program_run", self.handle, given, ctypes.byref(results))
            self.call("tensor_map_save_safetensors", results, bytes(path))
            for tensors in (given, results):
                self.library.mind_tensor_map_destroy(tensors)
            return dict(load_file(path))


def random_inputs(session: Any, extents: tuple[int, ...]) -> Arrays:
    generator, inputs = numpy.random.default_rng(extents), {}
    given: dict[str, int] = {}
    for spec in session.get_inputs():
        for axis in spec.shape:
            if isinstance(axis, str) and axis not in given:
                given[axis] = extents[len(given)]
        shape = [given.get(axis, axis) for axis in spec.shape]
        if spec.type == "tensor(float)":
            inputs[spec.name] = generator.standard_normal(shape, "float32")
        elif spec.name == "attention_mask":  # Each row has a length of its own.
            inputs[spec.name] = (numpy.arange(shape[1]) <= generator.integers(shape[1], size=(shape[0], 1))) * 1
        else:
            inputs[spec.name] = generator.integers(30_000 if spec.name == "input_ids" else 2, size=shape)
    return inputs


def worst_error(program: Program, session: Any, extents: tuple[int, ...]) -> float:
    inputs = random_inputs(session, extents)
    ours, errors = program.run(inputs), []
    for spec, expected in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        same_shape = ours[spec.name].shape == expected.shape
        errors.append(abs(ours[spec.name] - expected).max() / abs(expected).max() if same_shape else numpy.inf)
    return float(numpy.max(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    options = parser.parse_args()
    passed = True
    for model in options.models:
        program, session = Program(options.library, model), onnxruntime.InferenceSession(model)
        for extents in EXTENTS:
            error = worst_error(program, session, extents)
            print(f"{model.name} at {extents}: {error:.1e}{'' if error <= TOLERANCE else ', too large'}", flush=True)
            passed &= error <= TOLERANCE
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
