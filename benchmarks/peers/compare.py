"""Times backtape beside its peers, in turns, and prints the speed-up over the fastest of them."""

import argparse
import math
import re
import statistics
import sys

import contenders
from contenders import WORKLOADS, Contender

SWEEP_CASES = re.findall(
    r'^ +\{"(\w+)"', (contenders.HERE.parent / "sweep_cases.h").read_text(), re.M
)


def requirement(text: str) -> tuple[str, float]:
    """Parses WORKLOAD=RATIO."""
    workload, ratio = text.split("=")
    return workload, float(ratio)


def parse_options() -> argparse.Namespace:
    """Returns the command line's options, or exits with what is wrong with them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="what //benchmarks:steps, or :sweep, builds")
    parser.add_argument("workloads", nargs="*", help="by default those of --need, or else all")
    parser.add_argument("--threads", type=int, default=1, help="threads and cores for everyone")
    parser.add_argument("--rounds", type=int, default=3, help="turns, of which the best counts")
    parser.add_argument("--sweep", action="store_true", help="the cases of sweep_cases.h instead")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2; no JAX")
    parser.add_argument(
        "--need",
        nargs="*",
        type=requirement,
        default=[],
        metavar="WORKLOAD=RATIO",
        help="fail if the speed-up is less",
    )
    options = parser.parse_intermixed_args()
    known = SWEEP_CASES if options.sweep else WORKLOADS
    options.workloads = options.workloads or list(dict(options.need)) or known
    for workload in [*options.workloads, *dict(options.need)]:
        if workload not in known:
            parser.error(f"there is no workload {workload}; choose from {', '.join(known)}")
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    return options


def all_contenders(options: argparse.Namespace) -> dict[str, Contender]:
    """Returns the peers and then backtape, by name."""
    source = "torch_sweep.cc" if options.sweep else "torch_steps.cc"
    variables = contenders.KEEP_MEMORY | (contenders.LIBTORCH_ON_AVX2 if options.avx2 else {})
    found = contenders.libtorch(source, options.threads, variables)
    if not options.sweep and not options.avx2:
        found["jax-jit"] = contenders.jax(options.threads)
    flags = ["--avx2"] if options.avx2 else []
    return found | {"backtape": contenders.backtape(options.binary, options.threads, *flags)}


def main() -> int:
    """Prints the table and a summary, and returns 1 if a needed speed-up was missed."""
    options = parse_options()
    needed: dict[str, float] = dict(options.need)
    everyone = all_contenders(options)

    print(f"{'microseconds':<22}", *(f"{name:>18}" for name in everyone), "  speed-up")
    ratios = {}
    for workload in options.workloads:
        best = dict.fromkeys(everyone, math.inf)
        for _ in range(options.rounds):
            for name, contender in everyone.items():
                time = contender.run(workload).get(workload, math.inf)
                best[name] = min(best[name], time)
        ratio = min(time for name, time in best.items() if name != "backtape") / best["backtape"]
        times = (f"{time:18.1f}" for time in best.values())
        print(f"{workload:<22}", *times, f"{ratio:9.2f}x", flush=True)
        ratios[workload] = ratio

    missed = {
        name: f" (<{need:g})" for name, need in needed.items() if ratios.get(name, need) < need
    }
    if options.sweep:
        mean = statistics.geometric_mean(ratios.values())
        print(f"geometric mean {mean:.2f}x, least {min(ratios.values()):.2f}x")
    else:
        print(", ".join(f"{name} {ratios[name]:.2f}x{missed.get(name, '')}" for name in ratios))
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
