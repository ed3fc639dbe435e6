"""What the checks of the examples against the `transformers` package share."""

import math
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from transformers import PreTrainedModel

HERE = Path(__file__).resolve().parent
TEXT = HERE.parents[1] / "third_party/licenses/abseil.txt"
# Relative to the loss, or to a gradient's norm.
TOLERANCE = 1e-3
CONTEXT = 64


def output_of(*command: str | Path) -> str:
    """Runs a command that must succeed."""
    return subprocess.check_output(command, text=True).strip()


def verdict(passed: bool, claim: str) -> bool:
    """Prints it, and passes it on."""
    print(f"{'ok' if passed else 'FAILED'}: {claim}")
    return passed


def loss_of(model: PreTrainedModel, windows: torch.Tensor) -> torch.Tensor:
    """The model's own loss would narrow the logits to float32."""
    logits = model(windows[:, :-1].long()).logits
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten().long())


def check_gradients(
    model: PreTrainedModel, parameters: Mapping[str, torch.Tensor], ours: dict[str, torch.Tensor]
) -> list[bool]:
    """Compares the loss and the gradients by `parameters`, on the batch that is among `ours`."""
    loss = loss_of(model, ours.pop("windows"))
    loss.backward()
    loss_error = abs(ours.pop("loss").item() / loss.item() - 1)
    theirs = {name: parameter.grad for name, parameter in parameters.items()}
    if ours.keys() != theirs.keys():
        return [verdict(False, f"only one side has {sorted(ours.keys() ^ theirs.keys())}")]
    errors = [((ours[name] - g).norm() / g.norm()).item() for name, g in theirs.items()]
    # A NaN counts as the greatest.
    worst = int(np.argmax(errors))
    return [
        verdict(loss_error <= TOLERANCE, f"the loss {loss.item():.6f} has error {loss_error:.1e}"),
        verdict(
            errors[worst] <= TOLERANCE,
            f"the worst of {len(errors)} gradients has error {errors[worst]:.1e}: "
            f"{list(theirs)[worst]}",
        ),
    ]


def held_out_bits(model: PreTrainedModel, tokens: Path) -> float:
    """Over the windows that the program scores in a text as short as this."""
    ids = torch.from_numpy(np.load(tokens))
    ids = ids[-(len(ids) // 10) :]
    count = (len(ids) - 1) // CONTEXT
    windows = ids.unfold(0, CONTEXT + 1, (len(ids) - 1) // count)[:count]
    with torch.no_grad():
        return float(loss_of(model, windows)) / math.log(2)


def check_scores(
    report: str, published: PreTrainedModel, tuned: PreTrainedModel, tokens: Path
) -> list[bool]:
    """Compares the held-out losses that the program has printed."""
    before, after = map(float, re.findall(r"held-out bits per token \w+: (\S+)", report))
    results = []
    for name, model, ours in ("published", published, before), ("saved", tuned, after):
        theirs = held_out_bits(model, tokens)
        claim = f"the {name} weights score {ours:.3f} bits here, and {theirs:.3f} in PyTorch"
        results.append(verdict(abs(ours / theirs - 1) <= TOLERANCE, claim))
    return [*results, verdict(after < before, "fine-tuning lowers the held-out loss")]
