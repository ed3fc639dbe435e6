"""The workloads of torch_steps.cc, and two real models, in eager PyTorch without TF32.

Prints "workload median_microseconds" on a GPU for each that is named. Every step waits for the GPU.
"""

import math
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.nn import functional

Step = Callable[[], object]
# Where workloads are made. `configure` sets it: PyTorch's own default device would slow every op.
_place = SimpleNamespace(device="cuda")


def _chain() -> Step:
    a = torch.full((8,), 0.9, device=_place.device, requires_grad=True)
    b = torch.full((8,), 0.001, device=_place.device, requires_grad=True)
    x = torch.randn(8, device=_place.device)

    def step() -> object:
        y = x
        for _ in range(1000):
            y = y + torch.tanh(y * a) * b
        return torch.autograd.grad(y.sum(), (a, b))

    return step


def _parameter(shape: tuple[int, ...], fan_in: float, dtype: torch.dtype = torch.float32) -> Tensor:
    return (
        torch.randn(shape, dtype=dtype, device=_place.device) / math.sqrt(fan_in)
    ).requires_grad_()


def _dense_stack(widths: list[int], dtype: torch.dtype = torch.float32) -> list[list[Tensor]]:
    return [
        [_parameter((n, m), m, dtype), _parameter((n,), 1e4, dtype)] for m, n in pairwise(widths)
    ]


def _labels(classes: int, *shape: int) -> Tensor:
    return torch.randint(classes, shape, device=_place.device)


def _training(layers: list[list[Tensor]], loss: Callable[[], Tensor]) -> Step:
    """One step: the loss, its gradients, and the fused kernel that torch.optim.Adam wraps."""
    parameters = [parameter for layer in layers for parameter in layer]
    first, second = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
    counts = [torch.zeros((), device=_place.device) for _ in parameters]
    options = {"lr": 1e-4, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8}
    options |= {"amsgrad": False, "maximize": False}

    def step() -> None:
        gradients = torch.autograd.grad(loss(), parameters)
        with torch.no_grad():
            torch._foreach_add_(counts, 1)
            torch._fused_adam_(parameters, gradients, first, second, [], counts, **options)

    return step


def _mlp(widths: list[int], batch: int) -> Step:
    x, labels = torch.randn(batch, widths[0], device=_place.device), _labels(widths[-1], batch)
    layers = _dense_stack(widths)

    def loss() -> Tensor:
        h = x
        for layer in layers[:-1]:
            h = functional.linear(h, *layer).relu_()
        return functional.cross_entropy(functional.linear(h, *layers[-1]), labels)

    return _training(layers, loss)


def _cnn() -> Step:
    def channels_last(*shape: int) -> Tensor:
        return torch.randn(shape, device=_place.device).to(memory_format=torch.channels_last)

    x, labels = channels_last(64, 1, 28, 28), _labels(10, 64)
    filters = [
        [(channels_last(n, m, 3, 3) / math.sqrt(9 * m)).requires_grad_(), _parameter((n,), 1e4)]
        for m, n in pairwise([1, 32, 64])
    ]
    hidden, last = _dense_stack([3136, 128, 10])

    def loss() -> Tensor:
        h = x
        for layer in filters:
            h = functional.max_pool2d(functional.conv2d(h, *layer, padding=1).relu_(), 2)
        h = functional.linear(h.permute(0, 2, 3, 1).reshape(64, 3136), *hidden).relu_()
        return functional.cross_entropy(functional.linear(h, *last), labels)

    return _training([*filters, hidden, last], loss)


def _norm(width: int) -> list[Tensor]:
    return [torch.full((width,), x, device=_place.device, requires_grad=True) for x in (1.0, 0.0)]


def _resnet50(layout: torch.memory_format = torch.contiguous_format) -> Step:
    x = torch.randn(32, 3, 224, 224, device=_place.device).to(memory_format=layout)
    labels = _labels(1000, 32)

    def layer(side: int, inputs: int, outputs: int) -> list[Tensor]:
        weights = _parameter((outputs, inputs, side, side), side * side * inputs).detach()
        return [weights.to(memory_format=layout).requires_grad_(), *_norm(outputs)]

    def apply(h: Tensor, layer: list[Tensor], stride: int = 1) -> Tensor:
        y = functional.conv2d(h, layer[0], stride=stride, padding=layer[0].shape[-1] // 2)
        return functional.batch_norm(y, None, None, *layer[1:], training=True)

    stem, channels = layer(7, 3, 64), 64
    blocks: list[tuple[int, list[list[Tensor]]]] = []
    for stage, count in enumerate([3, 4, 6, 3]):
        width = 64 << stage
        for block in range(count):
            layers = [layer(1, channels, width), layer(3, width, width), layer(1, width, 4 * width)]
            if block == 0:
                layers.append(layer(1, channels, 4 * width))
            blocks.append((2 if stage > 0 and block == 0 else 1, layers))
            channels = 4 * width
    (head,) = _dense_stack([channels, 1000])

    def loss() -> Tensor:
        h = functional.max_pool2d(apply(x, stem, 2).relu_(), 3, 2, 1)
        for stride, (narrow, middle, widen, *project) in blocks:
            shortcut = apply(h, project[0], stride) if project else h
            h = apply(apply(h, narrow).relu_(), middle, stride).relu_()
            h = apply(h, widen).add_(shortcut).relu_()
        return functional.cross_entropy(functional.linear(h.mean((2, 3)), *head), labels)

    return _training([stem, *(each for _, layers in blocks for each in layers), head], loss)


def _gpt(*, batch: int, length: int, width: int, heads: int, vocabulary: int, depth: int) -> Step:
    tokens, labels = _labels(vocabulary, batch, length), _labels(vocabulary, batch * length)
    words, places = (_parameter((count, width), width) for count in (vocabulary, length))

    def dense(inputs: int, outputs: int) -> list[Tensor]:
        return _dense_stack([inputs, outputs])[0]

    def normed(h: Tensor, scales: list[Tensor], layer: list[Tensor]) -> Tensor:
        return functional.linear(functional.layer_norm(h, (width,), *scales), *layer)

    def block() -> list[list[Tensor]]:
        attention = [_norm(width), dense(width, 3 * width), dense(width, width)]
        return [*attention, _norm(width), *_dense_stack([width, 4 * width, width])]

    blocks = [block() for _ in range(depth)]
    head = [_norm(width), dense(width, vocabulary)]

    def loss() -> Tensor:
        h = functional.embedding(tokens, words) + places
        for before, project, merge, between, widen, narrow in blocks:
            parts = normed(h, before, project).view(batch, length, 3, heads, -1).unbind(2)
            q, k, v = (part.transpose(1, 2) for part in parts)
            mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            h = h + functional.linear(mixed.transpose(1, 2).reshape(h.shape), *merge)
            h = h + functional.linear(functional.gelu(normed(h, between, widen)), *narrow)
        return functional.cross_entropy(normed(h, *head).view(-1, vocabulary), labels)

    return _training([[words, places], *(layer for each in blocks for layer in each), *head], loss)


def _pinn() -> Step:
    x, t = (torch.rand(256, 1, device=_place.device).double().requires_grad_() for _ in range(2))
    layers = _dense_stack([2, 32, 32, 32, 1], torch.float64)

    def loss() -> Tensor:
        h = torch.cat([x, t], 1)
        for layer in layers[:-1]:
            h = functional.linear(h, *layer).tanh()
        u = functional.linear(h, *layers[-1])
        u_x, u_t = torch.autograd.grad(u.sum(), (x, t), create_graph=True)
        (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
        return (u_t + u * u_x - 0.01 / math.pi * u_xx).square().mean()

    return _training(layers, loss)


def _warp() -> Step:
    shape = [32, 3, 128, 128]
    images = torch.randn(shape, device=_place.device, requires_grad=True)
    upstream = torch.randn(shape, device=_place.device)
    c, s = 1.1 * math.cos(0.3), 1.1 * math.sin(0.3)
    theta = torch.tensor([[c, -s, 0], [s, c, 0]], device=_place.device).repeat(32, 1, 1)

    def step() -> object:
        grid = functional.affine_grid(theta, shape, align_corners=True)
        warped = functional.grid_sample(images, grid, align_corners=True)
        return torch.autograd.grad(warped, images, upstream)

    return step


def _matmul() -> Step:
    a, b = (torch.randn(1024, 1024, device=_place.device) for _ in range(2))
    return lambda: torch.mm(a, b)


WORKLOADS: dict[str, Callable[[], Step]] = {
    "chain": _chain,
    "mlp_small": lambda: _mlp([784, 128, 10], 32),
    "mlp_large": lambda: _mlp([784, 1024, 1024, 10], 256),
    "cnn": _cnn,
    "transformer": lambda: _gpt(batch=16, length=128, width=128, heads=4, vocabulary=256, depth=4),
    "pinn": _pinn,
    "warp": _warp,
    "matmul": _matmul,
    "resnet50": _resnet50,
    "resnet50_channels_last": lambda: _resnet50(torch.channels_last),
    "gpt2_small": lambda: _gpt(
        batch=8, length=1024, width=768, heads=12, vocabulary=50257, depth=12
    ),
}


def median_microseconds(step: Step, seconds: float = 1.5) -> float:
    """Times `step`, and the wait for the GPU after it, for about `seconds`."""
    warm_up_steps = 5
    times: list[float] = []
    end = math.inf
    while len(times) < warm_up_steps + 10 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        if _place.device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
        if len(times) == warm_up_steps:
            end = time.perf_counter() + seconds
    return statistics.median(times[warm_up_steps:]) * 1e6


def configure(device: str = "cuda") -> None:
    """Keeps float32 exact, and makes PyTorch as fast as eager mode allows."""
    _place.device = device
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    # Handing the backward pass to a thread of its own only slows small steps down.
    torch.autograd.set_multithreading_enabled(False)
    torch.manual_seed(0)


if __name__ == "__main__":
    configure()
    for name in sys.argv[1:] or WORKLOADS:
        print(f"{name} {median_microseconds(WORKLOADS[name]()):.1f}", flush=True)
