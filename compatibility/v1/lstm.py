"""Trains an LSTM to recall the sign of the first of six numbers, and restores its checkpoint."""

import os
import sys
import tempfile

import numpy as np

import backtape as bt

BATCH = 32
LENGTH = 6
WIDTH = 8
STEPS = 150


class Lstm:
    """One LSTM layer, and a dense one on its last output."""

    def __init__(self) -> None:
        """Draws the weights."""
        self.state = {
            "gates.weight": bt.Variable(0.2 * bt.random.normal([1 + WIDTH, 4 * WIDTH])),
            "gates.bias": bt.Variable(bt.zeros([4 * WIDTH])),
            "output.weight": bt.Variable(0.4 * bt.random.normal([WIDTH, 2])),
            "output.bias": bt.Variable(bt.zeros([2])),
        }

    def dense(self, name: str, x: bt.Tensor) -> bt.Tensor:
        """Applies the weight and the bias under `name`."""
        return x @ self.state[f"{name}.weight"] + self.state[f"{name}.bias"]

    def __call__(self, x: bt.Tensor) -> bt.Tensor:
        """From [length, batch, 1] to the logits, [batch, 2]."""
        h = c = bt.zeros([x.shape[1], WIDTH])
        for element in x:
            z = bt.split(self.dense("gates", bt.concat([element, h], axis=1)), 4, axis=1)
            c = bt.sigmoid(z[0] + 1) * c + bt.sigmoid(z[1]) * bt.tanh(z[2])
            h = bt.sigmoid(z[3]) * bt.tanh(c)
        return self.dense("output", h)


def loss_of(model: Lstm, x: bt.Tensor) -> bt.Tensor:
    """The cross entropy against whether each sequence starts above 0."""
    labels = bt.cast(x[0, :, 0] > 0, bt.int32)
    losses = bt.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=model(x))
    return bt.reduce_mean(losses)


def make_optimizer(model: Lstm) -> bt.optimizers.Adam:
    """Adam with a warm-up, a cosine decay and clipping, and with its state built."""
    rate = bt.optimizers.schedules.CosineDecay(0.0, STEPS - 10, warmup_target=0.05, warmup_steps=10)
    optimizer = bt.optimizers.Adam(rate, global_clipnorm=1.0)
    optimizer.build(list(model.state.values()))
    return optimizer


def main() -> None:
    """Trains, saves and restores, and exits with 1 if a check fails."""
    bt.random.set_seed(1)
    held_out = bt.random.normal([LENGTH, 256, 1])
    model = Lstm()
    optimizer = make_optimizer(model)
    variables = list(model.state.values())

    before = float(loss_of(model, held_out))
    for _ in range(STEPS):
        with bt.GradientTape() as tape:
            loss = loss_of(model, bt.random.normal([LENGTH, BATCH, 1]))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
    after = float(loss_of(model, held_out))
    losses = f"the loss went from {before:.4f} to {after:.4f}"
    if not after < before / 2:
        sys.exit(losses)
    print(losses)

    restored = Lstm()
    restored_optimizer = make_optimizer(restored)
    with tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR")) as folder:
        path = f"{folder}/lstm.safetensors"
        bt.io.save_checkpoint(path, model.state, optimizer.state(), {"task": "first sign"})
        metadata = bt.io.load_checkpoint(path, restored.state, restored_optimizer.state())
    if metadata["task"] != "first sign":
        sys.exit("the metadata differs")
    if int(restored_optimizer.state()["schedule_step"]) != STEPS:
        sys.exit("the schedule's position differs")
    if not np.array_equal(restored(held_out).numpy(), model(held_out).numpy()):
        sys.exit("the restored model's output differs")


if __name__ == "__main__":
    main()
