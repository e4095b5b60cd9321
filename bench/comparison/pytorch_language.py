"""The language models of bench/models.cpp, from transformers."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch.nn import functional

from .protocol import Call, Case

Weights = dict[str, torch.Tensor]


def loaded(model_class: Any, config: Any, weights: Weights, device: str) -> Any:
    transformers.logging.disable_progress_bar()
    dtype = next(iter(weights.values())).dtype
    return model_class.from_pretrained(None, config=config, state_dict=weights, dtype=dtype).to(device)


def gpt2(weights: Weights, device: str) -> Any:
    layers = sum(name.endswith("c_attn.weight") for name in weights)
    config = transformers.GPT2Config(n_layer=layers, attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0)
    return loaded(transformers.GPT2LMHeadModel, config, weights, device)


def llama(weights: Weights, device: str) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        rms_norm_eps=1e-5,
        rope_theta=5e5,
        tie_word_embeddings=True,
    )
    return loaded(transformers.LlamaForCausalLM, config, weights, device)


def decoding(model: Any, text: torch.Tensor) -> Call:
    def call() -> torch.Tensor:
        cache = None
        for token in text.reshape(-1, 1, 1):
            output = model(token, past_key_values=cache, use_cache=True)
            cache, logits = output.past_key_values, output.logits[0, -1]
            logits.argmax().item()
        return logits

    return call


def training_step(model: Any, text: torch.Tensor, precision: str, optimise: Callable[[Call], Call]) -> Call:
    parameters = list(model.train().parameters())
    optimizer = torch.optim.AdamW(parameters, lr=1e-4, fused=True)
    dtype = torch.float16 if precision == "f16" else torch.bfloat16
    tokens, successors = text[:, :-1].contiguous(), text[:, 1:].flatten()

    def compute_loss() -> torch.Tensor:
        with torch.autocast(text.device.type, dtype, enabled=precision != "f32"):
            return functional.cross_entropy(model(tokens, use_cache=False).logits.flatten(0, 1), successors)

    forward = optimise(compute_loss)

    def call() -> tuple[torch.Tensor, ...]:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss, *(optimizer.state[parameters[position]]["exp_avg"] for position in (0, 1, 4))

    return call


def call_for(case: Case, inputs: Weights, optimise: Callable[[Call], Call]) -> Call:
    text = inputs.pop("0").to(case.device)
    model = (llama if case.kind == "llama_decode" else gpt2)(inputs, case.device)
    return training_step(model, text, case.precision, optimise) if case.kind == "gpt2_step" else decoding(model, text)
