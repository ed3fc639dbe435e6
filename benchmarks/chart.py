"""Draws docs/benchmarks.svg from the ratios in the first table of docs/benchmarks.md."""

import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
SERIES = {"1 thread": "#1f6fb4", "2 threads": "#e08a1e"}
TICKS = [0.5, 1, 2, 4, 8, 16, 32]
WIDTH, LEFT, TOP, ROW, BAR = 640, 100, 52, 34, 13


def read_ratios() -> dict[str, list[float]]:
    """Returns each workload's ratio for each of SERIES."""
    table = (DOCS / "benchmarks.md").read_text().split("\n| Workload ")[1].split("\n\n")[0]
    return {
        row.split("`")[1]: [float(ratio) for ratio in re.findall(r"\*\*([\d.]+)", row)]
        for row in table.splitlines()[2:]
    }


def x_of(ratio: float) -> int:
    """Returns the position of a ratio on the logarithmic axis."""
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + share * (WIDTH - LEFT - 30))


def text(x: int, y: int, words: str, anchor: str = "start", colour: str = "#222") -> str:
    """Returns a label."""
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw(ratios: dict[str, list[float]]) -> str:
    """Returns the picture, whose bars start at a ratio of 1."""
    bottom = TOP + ROW * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 26}"',
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 20, "The fastest peer's time over backtape's; to the right of 1 is faster"),
    ]
    for i, (name, colour) in enumerate(SERIES.items()):
        parts.append(text(LEFT + 80 * i, 38, f"&#9632; {name}", colour=colour))
    for tick in TICKS:
        colour = "#222" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x_of(tick)} {TOP - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x_of(tick), bottom + 16, f"{tick:g}&#215;", "middle"))
    for row, (workload, values) in enumerate(ratios.items()):
        top = TOP + ROW * row
        parts.append(text(LEFT - 8, top + BAR + 4, workload, "end"))
        for i, (ratio, colour) in enumerate(zip(values, SERIES.values(), strict=True)):
            left, right = sorted([x_of(1), x_of(ratio)])
            y = top + BAR * i
            parts.append(f'<path d="M{left} {y}H{right}v{BAR - 1}H{left}z" fill="{colour}"/>')
            parts.append(text(right + 4, y + BAR - 2, f"{ratio:g}"))
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "benchmarks.svg").write_text(draw(read_ratios()))
