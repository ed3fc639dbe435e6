"""Times attention's parts, and SmolLM2's next token, beside PyTorch.

The argument is the built program //examples/text:smollm2. The model is downloaded once.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from race import race
from transformers import LlamaForCausalLM
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

import backtape as bt

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 2048
# Each turn times this many tokens, whose mean position is `CONTEXT`.
TOKENS = 32
TURNS = 3


def race_attention(name: str, length: int, dropout: float) -> None:
    """A layer of SmolLM2 with its gradients."""
    arrays = [np.random.randn(2, heads, length, 64).astype(np.float32) for heads in (9, 3, 3)]
    ours = [bt.constant(array) for array in arrays]
    theirs = [torch.tensor(array, requires_grad=True) for array in arrays]

    def our_step() -> object:
        query, key, value = ours
        with bt.GradientTape() as tape:
            tape.watch(ours)
            y = bt.nn.scaled_dot_product_attention(query, key, value, causal=True, dropout=dropout)
        return tape.gradient(y, ours)

    def their_step() -> object:
        y = torch.nn.functional.scaled_dot_product_attention(
            *theirs, dropout_p=dropout, is_causal=True, enable_gqa=True
        )
        return torch.autograd.grad(y, theirs, torch.ones_like(y))

    race(name, our_step, their_step)


def race_rotary() -> None:
    """PyTorch is given its sines and cosines, which a model works out once for all layers."""
    query, key = (torch.randn(1, heads, CONTEXT, 64) for heads in (9, 3))
    angles = torch.randn(1, CONTEXT, 64)
    cosines, sines = angles.cos(), angles.sin()
    ours = [bt.constant(x.numpy()) for x in (query, key)]
    race(
        "rotary embedding of queries and keys",
        lambda: [bt.nn.rotary_embedding(x) for x in ours],
        lambda: apply_rotary_pos_emb(query, key, cosines, sines),
    )


def our_token(program: str, folder: Path, prompt: Path) -> float:
    """The CPU time of a token in milliseconds."""
    flags = f"--model={folder}", f"--prompt={prompt}", f"--sample={TOKENS + 1}", "--threads=1"
    run = subprocess.run([program, *flags], check=True, capture_output=True, text=True)
    assert len(run.stdout.split()[1:]) == TOKENS + 1, "the text ended early"
    return float(re.findall(r"(\S+) ms of CPU time", run.stderr)[0])


def their_token(model: LlamaForCausalLM, prompt: Path) -> float:
    """Likewise, in a bare loop, which is quicker than `generate`."""
    with torch.inference_mode():
        result = model(torch.from_numpy(np.load(prompt))[None], logits_to_keep=1)
        start = time.process_time()
        for _ in range(TOKENS):
            result = model(result.logits.argmax(-1), past_key_values=result.past_key_values)
        return (time.process_time() - start) / TOKENS * 1e3


def race_tokens(program: str) -> None:
    """The prompt repeats itself, so the model goes on with it and does not end the text."""
    hf_hub_download(MODEL, "config.json")
    folder = Path(hf_hub_download(MODEL, "model.safetensors")).parent
    model = LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    with tempfile.TemporaryDirectory() as scratch:
        prompt = Path(scratch) / "prompt.npy"
        np.save(prompt, 1000 + np.arange(CONTEXT - TOKENS // 2) % 50)
        turns = [
            (our_token(program, folder, prompt), their_token(model, prompt)) for _ in range(TURNS)
        ]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    print(
        f"a token of SmolLM2 at context {CONTEXT}: backtape {ours:.2f} ms, "
        f"PyTorch {theirs:.2f} ms, {theirs / ours:.2f}x"
    )


if __name__ == "__main__":
    race_attention("grouped attention and its gradients", 512, dropout=0)
    race_attention("the same with dropout", 512, dropout=0.1)
    race_rotary()
    race_tokens(sys.argv[1] if len(sys.argv) > 1 else "bazel-bin/examples/text/smollm2")
