"""Checks the smollm2 program, which is the argument, against the `transformers` package.

tools/check_release runs it.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from checking import CONTEXT, HERE, TEXT, check_gradients, check_scores, output_of, verdict
from safetensors.torch import load_file
from transformers import LlamaForCausalLM

QUESTION = "Explain in detail what a software license is."
SAMPLE = 32
RANK, ALPHA = 8, 16


class Adapted(torch.nn.Module):  # type: ignore[misc]
    """A linear layer with a low-rank adapter."""

    def __init__(self, layer: torch.nn.Linear, down: torch.Tensor, up: torch.Tensor) -> None:
        """`down` is LoRA's A, and `up` its B."""
        super().__init__()
        self.layer, self.down, self.up = layer, down, up

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """As the program's `Projection`."""
        return self.layer(x) + x @ self.down.T @ self.up.T * (ALPHA / RANK)


def check_adapters(model: LlamaForCausalLM, path: Path) -> list[bool]:
    """Puts the trained adapters in the file into `model`, and compares their gradients."""
    ours = load_file(path)
    adapters = {}
    model.requires_grad_(False)
    for layer in range(model.config.num_hidden_layers):
        for letter in "qkvo":
            name = f"model.layers.{layer}.self_attn.{letter}_proj"
            down, up = f"{name}.lora_A.weight", f"{name}.lora_B.weight"
            for matrix in down, up:
                adapters[matrix] = ours.pop(f"value.{matrix}").double().requires_grad_()
            model.set_submodule(
                name, Adapted(model.get_submodule(name), adapters[down], adapters[up])
            )
    return check_gradients(model, adapters, ours)


def check_sample(name: str, report: str, model: LlamaForCausalLM, prompt: Path) -> bool:
    """Compares the ids that the program has printed with PyTorch's likeliest."""
    ours = [int(word) for word in report.partition("sample:")[2].split()]
    ids = torch.from_numpy(np.load(prompt)).long()[None]
    whole = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=SAMPLE, do_sample=False
    )
    theirs = whole[0, ids.shape[1] :].tolist()
    agreeing = sum(a == b for a, b in zip(ours, theirs, strict=False))
    claim = f"with the {name} weights, {agreeing} of {SAMPLE} greedy tokens agree"
    return verdict(ours == theirs and agreeing == SAMPLE, claim)


def check(program: str, folder: Path) -> list[bool]:
    """Runs the example as a user does, and loads what it saves into PyTorch."""
    tokens, prompt = folder / "tokens.npy", folder / "prompt.npy"
    gradients = folder / "gradients.safetensors"
    script = sys.executable, HERE / "smollm2_tokens.py"
    source = output_of(*script, "fetch")
    output_of(*script, "encode", TEXT, tokens)
    output_of(*script, "ask", QUESTION, prompt)
    command = program, f"--model={source}", f"--prompt={prompt}", f"--sample={SAMPLE}"
    first_report = output_of(*command)
    report = output_of(
        *command,
        f"--tokens={tokens}",
        f"--context={CONTEXT}",
        f"--rank={RANK}",
        f"--alpha={ALPHA}",
        f"--gradients={gradients}",
        f"--output={folder}/model.safetensors",
    )

    shutil.copy(Path(source) / "config.json", folder)
    published = LlamaForCausalLM.from_pretrained(source, dtype=torch.float32).eval()
    tuned = LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    return [
        check_sample("published", first_report, published, prompt),
        check_sample("saved", report, tuned, prompt),
        *check_scores(report, published, tuned, tokens),
        # In float32, PyTorch's own rounding would take up much of the tolerance.
        *check_adapters(published.double(), gradients),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if all(check(sys.argv[1], Path(scratch))) else 1)
