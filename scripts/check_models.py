"""Compares the examples with tokenizers, transformers and timm. Needs those, torch and Pillow, and no network.

Usage: python scripts/check_models.py [--bin FOLDER] [--image FILE]... [--random] [MODEL FOLDER]...

The examples run on the device that MIND_DEVICE names, and the references on the CPU in f32.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import tokenizers
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parent.parent
PROMPT = "The café by the harbour opens at 6:30, and what the ferry's crew likes best about it is"
GENERATED, COMPARED = 500, 50
WORDS = """The tide's out; we'll WAIT, they'RE late 3.14159 1234567 ½ naïve e\u0301te\u0301 Ångström Straße 潮汐表
こんにちは 밀물 прилив مدّ ज्वार 🌊 👩\u200d🚀 🇮🇸 for(i=0;i<n;++i){a[i]*=2;} def f(*x): </p> #include ... -->
<|endoftext|> <|im_start|> <|im_end|> <|im_""".split()  # noqa: SIM905
SPACES = " \t\n\r\x0b\x0c\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000\ufeff"
# Latin-1, combining marks, Greek and Cyrillic, symbols, kana, ideographs, Hangul and emoji.
BLOCKS = [(0, 0x250), (0x300, 0x500), (0x2000, 0x2800), (0x3040, 0x3100), (0x4E00, 0x9FA6), (0xAC00, 0xD7A4)]
BLOCKS += [(0x1F300, 0x1FB00)]

# What was checked, what was measured, and whether it passed.
Finding = tuple[str, str, bool]


@dataclass
class Programs:
    folder: Path
    scratch: Path

    def run(self, name: str, *arguments: object) -> str:
        command = [str(self.folder / name), *map(str, arguments)]
        environment = os.environ | {"MIND_CACHE_DIR": str(self.scratch / "cache")}
        return subprocess.run(command, check=True, env=environment, stdout=subprocess.PIPE).stdout.decode()


def random_texts(count: int) -> list[str]:
    generator = random.Random(0)

    def piece() -> str:
        word, space = generator.choice(WORDS), generator.choice(SPACES)
        character = chr(generator.randrange(*generator.choice(BLOCKS)))
        return generator.choice([word, " " + word, space, " " * generator.randrange(9), character])

    return ["".join(piece() for _ in range(generator.randrange(16))) for _ in range(count)]


def greedy(model: Any, prompt: list[int], **settings: object) -> Any:
    tokens = torch.tensor([prompt])
    return model.generate(
        tokens,
        attention_mask=torch.ones_like(tokens),
        do_sample=False,
        max_new_tokens=COMPARED,
        return_dict_in_generate=True,
        output_logits=True,
        **settings,
    )


def probe(programs: Programs, folder: Path, texts: list[str], prompt: list[int], count: int) -> Any:
    encoded = [text.encode() for text in texts]
    inputs = {"sizes": [len(text) for text in encoded], "prompt": prompt, "count": count, "compared": COMPARED}
    tensors = {name: torch.tensor(value) for name, value in inputs.items()}
    tensors["texts"] = torch.tensor(list(b"".join(encoded)), dtype=torch.uint8)
    paths = programs.scratch / "input.safetensors", programs.scratch / "output.safetensors"
    save_file(tensors, paths[0])
    programs.run("probe", folder, *paths)
    return load_file(paths[1])


def close(name: str, ours: Any, theirs: Any) -> Finding:
    difference = float((ours - theirs).abs().max())
    return name, f"differ by at most {difference:.1e}", difference <= 1e-3


def check_printed_text(programs: Programs, folder: Path, model: Any) -> Finding:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    chat = bool(tokenizer.chat_template)
    turns = [{"role": "user", "content": PROMPT}]
    text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True) if chat else PROMPT
    prompt = tokenizer.encode(text, add_special_tokens=not chat)
    tokens = greedy(model, prompt).sequences[0, len(prompt) :].tolist()
    tokens = [token for token in tokens if token != model.config.eos_token_id]
    expected = ("" if chat else PROMPT) + tokenizer.decode(tokens, clean_up_tokenization_spaces=False) + "\n"
    printed = programs.run("generate", folder, PROMPT, "--tokens", COMPARED)
    return "text that generate prints", repr(printed), printed == expected


def check_language_model(programs: Programs, folder: Path) -> Iterator[Finding]:
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    texts, prompt = random_texts(10_000), tokenizer.encode(PROMPT).ids
    count = min(GENERATED, model.config.max_position_embeddings - len(prompt))
    ours = probe(programs, folder, texts, prompt, count)

    rows = ours["ids"].split(ours["counts"].tolist())
    equal = sum(row.tolist() == tokenizer.encode(text).ids for row, text in zip(rows, texts, strict=True))
    yield "token ids", f"equal for {equal} of {len(texts)} texts", equal == len(texts)

    yield close("logits of the prompt", ours["logits"], model(torch.tensor([prompt])).logits[0])
    theirs = greedy(model, prompt, eos_token_id=None)
    yield close("logits with the cache", ours["cached_logits"], torch.cat(theirs.logits))
    equal = int((ours["tokens"][:COMPARED] == theirs.sequences[0, len(prompt) :]).sum())
    yield "greedy tokens", f"{equal} of {COMPARED} equal", equal == COMPARED

    early, late = int(ours["compiled"][1]), int(ours["compiled"][-1] - ours["compiled"][1])
    yield "kernels compiled", f"{early} up to the second token, {late} for the rest of {count}", early > 0 and late == 0
    # The process's own heap may settle a little.
    for name, key, allowed in [("tensors' memory", "in_use", 0), ("resident memory", "resident", 1 << 20)]:
        second, growth = int(ours[key][1]), int(ours[key][1:].max() - ours[key][1])
        yield name, f"{second >> 20} MiB at the second token, then {growth} bytes more", growth <= allowed
    yield check_printed_text(programs, folder, model)


def drawn_images(folder: Path) -> list[Path]:
    """Fractals, to be shrunk and enlarged, in colour and in grey."""
    paths = []
    for name, size in [("wide.png", (640, 427)), ("tall.jpg", (375, 500)), ("small.png", (150, 97))]:
        views = [(-2, -1.2, 1, 1.2), (-0.8, 0.05, -0.7, 0.15), (-1.5, -0.3, -0.9, 0.3)]
        channels = [Image.effect_mandelbrot(size, view, 60) for view in views]
        paths.append(folder / name)
        (channels[1] if name == "small.png" else Image.merge("RGB", channels)).save(paths[-1])
    return paths


def check_classifier(programs: Programs, folder: Path, images: list[Path]) -> Iterator[Finding]:
    config = json.loads((folder / "config.json").read_text())
    model = timm.create_model(config["architecture"], num_classes=config["num_classes"]).eval()
    model.load_state_dict(load_file(folder / "model.safetensors"))
    transform = timm.data.create_transform(**timm.data.resolve_data_config(config["pretrained_cfg"]))
    for image in images + drawn_images(programs.scratch):
        theirs = model(transform(Image.open(image).convert("RGB"))[None])[0].softmax(0)
        rows = [line.split() for line in programs.run("classify", folder, image).splitlines()]
        classes, expected = [int(row[1]) for row in rows], theirs.topk(5).indices.tolist()
        difference = max(abs(float(row[0]) - float(theirs[int(row[1])])) for row in rows)
        measured = f"{classes} against {expected}; probabilities differ by at most {difference:.1e}"
        yield f"top five of {image.name}", measured, classes == expected


def random_models(parent: Path) -> list[Path]:
    """Of the shapes of GPT-2, SmolLM2-135M and ResNet-50, with the test suite's small tokenizer."""
    torch.manual_seed(0)
    file = str(ROOT / "test/fixtures/tokenizer/tokenizer.json")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=file)
    common = {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": None, "initializer_range": 0.04}
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30}
    heads = {"num_attention_heads": 9, "num_key_value_heads": 3}
    llama = transformers.LlamaConfig(tie_word_embeddings=True, **sizes, **heads, **common)
    for name, config in [("gpt2", transformers.GPT2Config(**common)), ("llama", llama)]:
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(parent / name)
        tokenizer.save_pretrained(parent / name)

    resnet = timm.create_model("resnet50", zero_init_last=False)
    for _ in range(30):  # Gives the norms fitting statistics, without which the logits overflow the softmax.
        resnet(torch.randn(2, 3, 64, 64))
    (parent / "resnet50").mkdir()
    settings = {"architecture": "resnet50", "num_classes": 1000, "pretrained_cfg": resnet.pretrained_cfg}
    (parent / "resnet50/config.json").write_text(json.dumps(settings))
    save_file(resnet.state_dict(), parent / "resnet50/model.safetensors")
    return [parent / name for name in ["gpt2", "llama", "resnet50"]]


def check(folder: Path, programs_folder: Path, images: list[Path]) -> bool:
    print(folder.name)
    passed = True
    # Each model starts with an empty cache, since a kernel that is found there doesn't count as compiled.
    with tempfile.TemporaryDirectory() as scratch:
        programs = Programs(programs_folder, Path(scratch))
        language = "model_type" in json.loads((folder / "config.json").read_text())
        findings = check_language_model(programs, folder) if language else check_classifier(programs, folder, images)
        for name, measured, good in findings:
            print(f"  {'ok' if good else 'FAILED':6} {name}: {measured}", flush=True)
            passed &= good
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, help="models, as the Hugging Face client downloads them")
    parser.add_argument("--bin", type=Path, default=ROOT / "build-test/bin", help="holds the examples")
    parser.add_argument("--image", type=Path, action="append", default=[], help="to classify, besides drawn ones")
    parser.add_argument("--random", action="store_true", help="also checks models that it makes at random")
    arguments = parser.parse_args()
    if not arguments.folders and not arguments.random:
        parser.error("give a model's folder, or --random")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad(), tempfile.TemporaryDirectory() as made:
        folders = arguments.folders + (random_models(Path(made)) if arguments.random else [])
        failures = sum(not check(folder, arguments.bin.resolve(), arguments.image) for folder in folders)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
