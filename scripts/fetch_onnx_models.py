"""Fills a folder with the ONNX models that scripts/check_onnx.py and bench/compare take.

Usage: python scripts/fetch_onnx_models.py [--dynamo] FOLDER

It downloads minilm.onnx, and has PyTorch export resnet50.onnx and gpt2.onnx from their published weights. Needs
torch, timm and transformers, and with --dynamo, which picks PyTorch's newer exporter, onnxscript.
"""

import argparse
import shutil
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download


class Logits(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False).logits


def export(model: torch.nn.Module, inputs: dict[str, torch.Tensor], axes: list[str], path: Path, dynamo: bool) -> None:
    named = dict(enumerate(axes))
    settings: dict[str, object] = {"input_names": list(inputs), "output_names": ["logits"], "dynamo": dynamo}
    if dynamo:
        settings["dynamic_shapes"] = [named] * len(inputs)
    else:
        settings["dynamic_axes"] = dict.fromkeys([*inputs, "logits"], named)
    torch.onnx.export(model.eval(), tuple(inputs.values()), path, **settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dynamo", action="store_true")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    folder: Path = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "minilm.onnx")
    resnet = timm.create_model("resnet50.a1_in1k", pretrained=True)
    export(resnet, {"images": torch.zeros(2, 3, 224, 224)}, ["batch"], folder / "resnet50.onnx", options.dynamo)
    tokens = {name: torch.ones(2, 16, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    export(Logits(), tokens, ["batch", "length"], folder / "gpt2.onnx", options.dynamo)


if __name__ == "__main__":
    main()
