"""Checks that training GPT-2 repeats bit for bit and follows PyTorch. Needs torch and transformers, and no network.

Usage: python scripts/check_training.py [--bin FOLDER] [--device cpu] [--f32] [--layers N] [--batch N] ...

All three runs start from the same random weights, and see the same batches. They share the device, so that a result
that depends on timing shows. PyTorch's run is in f32, since its bf16 strays further from that than MIND's may.
"""

import argparse
import filecmp
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parent.parent
LEARNING_RATE = 1e-4
# By whether MIND's products are in bf16: how far any step's loss may be from PyTorch's, as a share of it, and how far
# the change of all weights.
TOLERANCES = {True: (5e-3, 0.1), False: (1e-4, 0.01)}

# What was checked, what was measured, and whether it passed.
Finding = tuple[str, str, bool]


def random_batches(shape: tuple[int, int, int], vocabulary: int) -> torch.Tensor:
    """With something to learn: tokens follow Zipf's law, and half of them are the one before plus 1."""
    tokens = (vocabulary ** torch.rand(shape)).long() - 1
    follows = torch.rand(shape) < 0.5
    for position in range(1, shape[-1]):
        successors = (tokens[..., position - 1] + 1) % vocabulary
        tokens[..., position] = torch.where(follows[..., position], successors, tokens[..., position])
    return tokens


def train(model: Any, batches: torch.Tensor) -> torch.Tensor:
    optimizer, losses = torch.optim.AdamW(model.train().parameters(), lr=LEARNING_RATE), []
    for text in batches:
        logits = model(text[:, :-1], use_cache=False).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def start_ours(options: argparse.Namespace, folder: Path, output: Path) -> "subprocess.Popen[bytes]":
    """Each run compiles for itself."""
    settings = {"MIND_DEVICE": options.device, "MIND_CACHE_DIR": str(output.with_suffix(".cache"))}
    command = [options.bin.resolve() / "mind_training", folder / "model", folder / "input.safetensors", output]
    return subprocess.Popen(command, env=os.environ | settings)


def weight_error(first: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any]) -> float:
    """The distance between the two ends, over that from the start to PyTorch's."""
    apart = sum(float((ours[name] - weight).square().sum()) for name, weight in theirs.items())
    moved = sum(float((first[name] - weight).square().sum()) for name, weight in theirs.items())
    return float((apart / moved) ** 0.5)


def check(options: argparse.Namespace, folder: Path) -> Iterator[Finding]:
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=options.layers, attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0)
    with torch.device(options.device):
        model = transformers.GPT2LMHeadModel(config)
    model.save_pretrained(folder / "model")
    first = {name: weight.clone() for name, weight in model.transformer.state_dict().items()}
    batches, mixed = (
        random_batches((options.steps, options.batch, options.length + 1), config.vocab_size),
        not options.f32,
    )
    settings = {"lr": torch.tensor(LEARNING_RATE, dtype=torch.float64), "bf16": torch.tensor(mixed)}
    save_file({"batches": batches, **settings}, folder / "input.safetensors")

    outputs = [folder / f"run{number}.safetensors" for number in (1, 2)]
    with start_ours(options, folder, outputs[0]) as one, start_ours(options, folder, outputs[1]) as other:
        expected = train(model, batches.to(options.device))
    if one.returncode or other.returncode:
        sys.exit(f"error: mind_training exited with {one.returncode} and {other.returncode}")

    same = filecmp.cmp(outputs[0], outputs[1], shallow=False)
    yield "two runs", f"their losses and last weights {'have the same bits' if same else 'differ'}", same
    ours, (loss_tolerance, weight_tolerance) = load_file(outputs[0], device=options.device), TOLERANCES[mixed]
    losses = ours["losses"].cpu()
    courses = f"from {losses[0]:.4f} to {losses[-1]:.4f}, and PyTorch's from {expected[0]:.4f} to {expected[-1]:.4f}"
    yield "the loss falls", courses, bool(losses[-1] < losses[0] * (1 - 10 * loss_tolerance))
    error = float((losses / expected - 1).abs().max())
    yield f"{options.steps} losses", f"differ from PyTorch's by at most {error:.1e} of them", error <= loss_tolerance
    error = weight_error(first, ours, model.transformer.state_dict())
    yield "the change of the weights", f"differs from PyTorch's by {error:.1e} of its norm", error <= weight_tolerance


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bin", type=Path, default=ROOT / "build-test/bin", help="holds mind_training")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda", help="of MIND and PyTorch (default: cuda)")
    parser.add_argument("--f32", action="store_true", help="in place of products in bf16")
    sizes = {"layers": 12, "batch": 8, "length": 1024, "steps": 50}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", metavar="N", type=int, default=default, help=f"(default: {default})")
    options = parser.parse_args()
    if min(getattr(options, name) for name in sizes) < 1 or options.length > 1024:
        parser.error("sizes must be positive, and --length at most 1024")
    if not (options.bin / "mind_training").is_file():
        parser.error(f"{options.bin} has no mind_training")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for name, measured, good in check(options, Path(folder)):
            print(f"{'ok' if good else 'FAILED':6} {name}: {measured}", flush=True)
            passed &= good
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
