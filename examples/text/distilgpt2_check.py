"""Checks the distilgpt2 program, which is the argument, against the `transformers` package.

tools/check_release runs it.
"""

import sys
import tempfile
from pathlib import Path

from checking import CONTEXT, HERE, TEXT, check_gradients, check_scores, output_of
from safetensors.torch import load_file
from transformers import GPT2LMHeadModel

MODEL = "distilbert/distilgpt2"


def check(program: str, folder: Path) -> list[bool]:
    """Runs the example as a user does, and loads what it saves into PyTorch."""
    tokens, gradients = folder / "tokens.npy", folder / "gradients.safetensors"
    weights = output_of(sys.executable, HERE / "fetch_distilgpt2.py", TEXT, tokens)
    report = output_of(
        program,
        f"--weights={weights}",
        f"--tokens={tokens}",
        f"--context={CONTEXT}",
        f"--gradients={gradients}",
        f"--output={folder}/model.safetensors",
    )

    # In float32, PyTorch's own rounding would take up most of the tolerance.
    published = GPT2LMHeadModel.from_pretrained(MODEL).double().eval()
    published.config.save_pretrained(folder)
    tuned = GPT2LMHeadModel.from_pretrained(folder).eval()
    return [
        *check_gradients(published, dict(published.named_parameters()), load_file(gradients)),
        *check_scores(report, published, tuned, tokens),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if all(check(sys.argv[1], Path(scratch))) else 1)
