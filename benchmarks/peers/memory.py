"""Compares each workload's peak memory with libtorch's, and shows how backtape's costs grow.

Memory is the process's peak resident size, less that of a run with no workload. libtorch keeps
glibc's default settings here, with which it needs the least.
"""

import argparse

import contenders
from contenders import WORKLOADS, Contender

PEAK = "peak_mebibytes"


def measure(contender: Contender, workload: str, rounds: int = 1) -> tuple[float, float]:
    """Returns a step's microseconds, and the MiB that the process needs above its idle size."""
    runs = [contender.run(workload, PEAK) for _ in range(rounds)]
    return min(run[workload] for run in runs), runs[0][PEAK] - contender.run(PEAK)[PEAK]


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the program that //benchmarks:steps builds")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help="by default all")
    parser.add_argument("--threads", type=int, default=1, help="threads and cores for everyone")
    parser.add_argument("--rounds", type=int, default=2, help="turns, of which the best counts")
    options = parser.parse_intermixed_args()
    peers = contenders.libtorch("torch_steps.cc", options.threads, {})
    ours = contenders.backtape(options.binary, options.threads)

    headings = [*peers, "backtape", "time at 10x", "memory at 10x"]
    print(f"{'MiB':<12}", *(f"{heading:>18}" for heading in headings))
    for workload in options.workloads:
        time, memory = measure(ours, workload, options.rounds)
        larger_time, larger_memory = measure(ours, f"{workload}_10x", options.rounds)
        sizes = [*(measure(peer, workload)[1] for peer in peers.values()), memory]
        growth = [larger_time / time, larger_memory / memory]
        cells = [*(f"{size:18.1f}" for size in sizes), *(f"{factor:17.1f}x" for factor in growth)]
        print(f"{workload:<12}", *cells, flush=True)


if __name__ == "__main__":
    main()
