"""Two-layer LSTMs and GRUs: a training step with plain SGD, and inference."""

import torch
from race import race

import backtape as bt

# Batch, steps and width. The first is the size of a small language model.
SIZES = [(32, 64, 256), (1, 64, 256), (1, 1, 256), (32, 64, 32), (1, 64, 16), (8, 32, 1024)]


def compare(name: str, batch: int, steps: int, width: int) -> None:
    """Races both steps of the PyTorch module called `name` against ours."""
    module = getattr(torch.nn, name)(width, width, 2, batch_first=True)
    their_x = torch.randn(batch, steps, width, requires_grad=True)
    their_optimizer = torch.optim.SGD([their_x, *module.parameters()], lr=0.01)

    cell = getattr(bt.nn, name.lower())
    x = bt.Variable(their_x.detach().numpy())
    layers = [[bt.Variable(w.detach().numpy()) for w in layer] for layer in module.all_weights]
    variables = [x, *layers[0], *layers[1]]
    optimizer = bt.optimizers.SGD(0.01)

    def infer() -> bt.Tensor:
        y: bt.Tensor = cell(cell(x, *layers[0])[0], *layers[1])[0]
        return y

    def train() -> None:
        with bt.GradientTape() as tape:
            loss = bt.reduce_mean(bt.square(infer()))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))

    def their_train() -> None:
        their_optimizer.zero_grad()
        module(their_x)[0].square().mean().backward()
        their_optimizer.step()

    label = f"{name}, {batch} x {steps} tokens of width {width}"
    race(f"{label}, training", train, their_train)
    race(f"{label}, inference", infer, torch.inference_mode()(lambda: module(their_x)))


if __name__ == "__main__":
    for size in SIZES:
        for name in "LSTM", "GRU":
            compare(name, *size)
