"""llama.cpp, timed by its own llama-bench with the fastest of its settings for 16-bit weights."""

import ctypes
import itertools
import json
import os
import shutil
import sys
from pathlib import Path

import gguf
import numpy

from .protocol import Array, Case, Workload, run, threads, widened

# Those of bench/models.cpp that the shapes of the weights don't tell.
HEAD_WIDTH, ROPE_BASE, EPSILON, CONTEXT = 64, 1e5, 1e-5, 8192


def installed() -> tuple[str, Path]:
    """The program and the library, from an installation or from a build folder."""
    program = shutil.which("llama-bench", path=os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]))
    if not program:
        raise ImportError("llama-bench is not on the PATH")
    for folder in (Path(program).resolve().parent, Path(program).resolve().parents[1] / "lib"):
        if (library := folder / "libllama.so").exists():
            return program, library
    raise ImportError(f"{program} has no libllama.so near it")


def version(device: str) -> str:
    installed()
    return f"llama-bench, {threads()} threads"


def prepare(case: Case) -> Workload | None:
    if not case.kind.startswith("smollm2"):
        return None
    weights = case.inputs()
    tokens = weights.pop("0")
    for dtype in ("F16", "BF16"):
        write_gguf(case.folder / dtype, weights, dtype)

    def bench(dtype: str, flash: int) -> dict[str, str]:
        options = f"--n-prompt 0 --n-gen {len(tokens)} --repetitions 1 --threads {threads()} --flash-attn {flash}"
        command = [installed()[0], "--model", str(case.folder / dtype), *options.split(), "--n-gpu-layers", "0"]
        return dict(json.loads(run([*command, "--output", "json"]).stdout)[0])

    trials = [(bench(*settings), settings) for settings in 2 * list(itertools.product(("F16", "BF16"), (0, 1)))]
    report, (dtype, flash) = min(trials, key=lambda trial: int(trial[0]["avg_ns"]))
    return Workload(
        lambda: int(bench(dtype, flash)["avg_ns"]) * 1e-9,
        lambda: [last_logits(case.folder / dtype, tokens, len(weights["model.embed_tokens.weight"]))],
        times_itself=True,
        note=f"commit {report['build_commit']}, at its fastest with {dtype} and flash attention {('off', 'on')[flash]}",
    )


def write_gguf(path: Path, weights: dict[str, Array], dtype: str) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, len(weights))
    writer = gguf.GGUFWriter(path, "llama")
    describe(writer, weights)
    for name, stored in weights.items():
        array = widened(stored)
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring features, and transformers those that are half a head apart.
            array = array.reshape(-1, 2, HEAD_WIDTH // 2, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        kind = gguf.GGMLQuantizationType[dtype if array.ndim > 1 else "F32"]
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(array, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe(writer: gguf.GGUFWriter, weights: dict[str, Array]) -> None:
    vocabulary, width = weights["model.embed_tokens.weight"].shape
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(vocabulary)
    writer.add_embedding_length(width)
    writer.add_block_count(sum("q_proj" in name for name in weights))
    writer.add_feed_forward_length(len(weights["model.layers.0.mlp.up_proj.weight"]))
    writer.add_head_count(len(weights["model.layers.0.self_attn.q_proj.weight"]) // HEAD_WIDTH)
    writer.add_head_count_kv(len(weights["model.layers.0.self_attn.k_proj.weight"]) // HEAD_WIDTH)
    writer.add_context_length(CONTEXT)
    writer.add_rope_freq_base(ROPE_BASE)
    writer.add_layer_norm_rms_eps(EPSILON)


class Opaque(ctypes.Structure):
    """Room for a large struct that is only handed back. It travels in memory, so its fields needn't be known."""

    _fields_ = (("words", ctypes.c_uint64 * 128),)


def last_logits(path: Path, tokens: Array, vocabulary: int) -> Array:
    """llama-bench shows no results, so the library computes them from the same file."""
    llama, pointer = ctypes.CDLL(str(installed()[1])), ctypes.c_void_p
    for function in (llama.llama_model_default_params, llama.llama_context_default_params, llama.llama_batch_get_one):
        function.restype = Opaque
    llama.llama_model_load_from_file.restype = llama.llama_init_from_model.restype = pointer
    llama.llama_get_logits_ith.restype = ctypes.POINTER(ctypes.c_float)
    silence = ctypes.CFUNCTYPE(None)(lambda: None)
    llama.llama_log_set(silence, None)
    llama.llama_backend_init()
    model = pointer(llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params()))
    context = pointer(llama.llama_init_from_model(model, llama.llama_context_default_params()) if model else None)
    text = tokens.astype("int32")
    if not context or llama.llama_decode(context, llama.llama_batch_get_one(text.ctypes, len(text))) != 0:
        raise ChildProcessError(f"llama.cpp cannot run {path} on {len(text)} tokens")
    logits = numpy.array(llama.llama_get_logits_ith(context, -1)[:vocabulary], "float32")
    llama.llama_free(context)
    llama.llama_model_free(model)
    llama.llama_log_set(None, None)
    return logits
