"""Checks that Triton's own client gets from `mindc serve` what `mindc run` gives, to the bit.

Usage: python scripts/check_serving.py MINDC MODEL.onnx...

It needs `tritonclient[http,grpc]` and `safetensors`. scripts/fetch_onnx_models.py makes some models, and
`fashion_mnist --export` the demo's. Each is asked over HTTP, in JSON and in binary, and over gRPC: by one client, and
by many at once, whose requests are joined. The server must then end on SIGTERM, with the status 0.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy
import tritonclient.grpc
import tritonclient.http
from safetensors.numpy import load_file, save_file
from tritonclient.utils import np_to_triton_dtype, triton_to_np_dtype

# Of the first dynamic axis, and of the others. The last batch is larger than those that are compiled beforehand.
EXTENTS = [(1, 12), (3, 37), (16, 20), (70, 5)]
WAYS = ["http, json", "http, binary", "grpc"]

Arrays = dict[str, Any]


@dataclass
class Server:
    name: str
    addresses: dict[str, str]

    def connect(self, way: str) -> tuple[Any, Any]:
        module = tritonclient.grpc if way == "grpc" else tritonclient.http
        return module, module.InferenceServerClient(self.addresses[way[:4]])

    def metadata(self, way: str) -> Any:
        with self.connect(way)[1] as client:
            if not (client.is_server_live() and client.is_server_ready() and client.is_model_ready(self.name)):
                sys.exit(f"error: over {way}, the server is not ready")
            return client.get_model_metadata(self.name, **({"as_json": True} if way == "grpc" else {}))

    def infer(self, way: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        module, client = self.connect(way)
        form = {} if way == "grpc" else {"binary_data": way == "http, binary"}
        given = [module.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)) for name, x in inputs.items()]
        for tensor, array in zip(given, inputs.values(), strict=True):
            tensor.set_data_from_numpy(array, **form)
        with client:
            result = client.infer(self.name, given, outputs=[module.InferRequestedOutput(n, **form) for n in outputs])
        return {name: result.as_numpy(name) for name in outputs}


def random_inputs(specs: list[Any], batch: int, other: int) -> Arrays:
    generator, inputs = numpy.random.default_rng([batch, other]), {}
    for spec in specs:
        shape = [extent if extent >= 0 else other if axis else batch for axis, extent in enumerate(spec["shape"])]
        dtype = numpy.dtype(triton_to_np_dtype(spec["datatype"]))
        if dtype.kind == "f":
            values = generator.standard_normal(shape)
        elif spec["name"] == "attention_mask":  # Each row has a length of its own.
            values = numpy.arange(other) <= generator.integers(other, size=(batch, 1))
        else:
            values = generator.integers(
                30_000 if spec["name"] == "input_ids" else 256 if dtype == "u1" else 2, size=shape
            )
        inputs[spec["name"]] = values.astype(dtype)
    return inputs


def run_directly(mindc: Path, model: Path, inputs: Arrays) -> Arrays:
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "inputs.safetensors"), Path(folder, "outputs.safetensors")
        save_file(inputs, given)
        subprocess.run([mindc, "run", model, "--input", given, "--output", results], check=True)
        return dict(load_file(results))


def identical(ours: Arrays, expected: Arrays) -> bool:
    return all(
        (ours[n].dtype, ours[n].shape, ours[n].tobytes()) == (x.dtype, x.shape, x.tobytes())
        for n, x in expected.items()
    )


def ask_row_by_row(server: Server, way: str, inputs: Arrays, outputs: list[str], batch: int) -> Arrays:
    def ask(row: int) -> Arrays:
        return server.infer(way, {name: x[row : row + 1] for name, x in inputs.items()}, outputs)

    with ThreadPoolExecutor(16) as pool:
        rows = list(pool.map(ask, range(batch)))
    return {name: numpy.concatenate([row[name] for row in rows]) for name in outputs}


def check_answers(mindc: Path, model: Path, server: Server) -> bool:
    specs = server.metadata("http")["inputs"]
    passed = [spec["name"] for spec in server.metadata("grpc")["inputs"]] == [spec["name"] for spec in specs]
    for batch, other in EXTENTS:
        inputs = random_inputs(specs, batch, other)
        expected = run_directly(mindc, model, inputs)
        for way in WAYS:
            same = identical(server.infer(way, inputs, list(expected)), expected)
            same &= identical(ask_row_by_row(server, way, inputs, list(expected), batch), expected)
            shape = next(iter(inputs.values())).shape
            print(f"{model.name} at {shape} over {way}: {'identical' if same else 'different'}", flush=True)
            passed &= same
    return passed


def check_model(mindc: Path, model: Path) -> bool:
    options = ["--http-port", "0", "--grpc-port", "0", "--batch-wait-us", "20000"]
    with subprocess.Popen([mindc, "serve", model, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            description = "".join(takewhile(lambda line: line != "ready\n", process.stdout or []))
            print(description, end="", flush=True)
            addresses = dict(re.findall(r"^(http|grpc) +(\S+)$", description, re.MULTILINE))
            passed = bool(addresses) and check_answers(mindc, model, Server(model.stem, addresses))
        finally:
            process.terminate()
    return passed and process.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mindc", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    options = parser.parse_args()
    results = [check_model(options.mindc.resolve(), model) for model in options.models]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
