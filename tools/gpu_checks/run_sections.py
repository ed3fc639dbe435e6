#!/usr/bin/env python3
"""Checks backtape on the GPU of this machine, and times it beside PyTorch.

It uses only what is in its own folder, which tools/gpu_bundle writes. It prints as it goes, keeps
to a time limit, and ends with "N passed, N failed". The exit status is 1 if a check failed or there
is no GPU, and else 3 if anything was skipped or cut short.
"""

import argparse
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
# Processes take turns on a GPU, so more than a few lose time.
PROCESSES = min(len(os.sched_getaffinity(0)), 4)
DEFAULT_SECONDS = 470
SANITIZER_TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
_TOTALS = re.compile(r"(?P<passed>\d+) passed, (?P<failed>\d+) failed|(?P<skipped>\d+) skipped")

# Set by Ctrl-C, which cuts the running jobs short and leaves no time for the rest.
_interrupted = threading.Event()


@dataclass(frozen=True)
class Job:
    """A program that prints its totals so far after each check.

    Those are a line "N passed, N failed", and perhaps a line "N skipped".
    """

    name: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)


class CannotRunError(Exception):
    """This machine lacks what a section needs."""


def _python(name: str, script: str, *arguments: str) -> Job:
    return Job(name, [sys.executable, "-B", "-u", str(BUNDLE / "checks" / script), *arguments])


def _check(name: str, *arguments: str) -> Job:
    return _python(name, f"{name}_test.py", *arguments)


def _table(suite: str, shards: int = PROCESSES) -> list[Job]:
    program = str(BUNDLE / "bin/op_table")
    return [
        Job(f"{suite} {shard + 1}/{shards}", [program, suite, str(shard), str(shards)])
        for shard in range(shards)
    ]


def _sanitized(sanitizer: str, tool: str, job: Job) -> Job:
    options = [f"--tool={tool}", "--error-exitcode=1", "--print-limit=5"]
    # cuBLAS's kernels are not ours to judge, but initcheck has to see what they write.
    if tool in ("racecheck", "synccheck"):
        options.append("--kernel-name=kns=backtape")
    command = [sanitizer, *options, *job.command]
    return Job(f"{tool}: {job.name}", command, {"BACKTAPE_GPU_CACHE": "0"})


def _sanitizer_jobs() -> list[Job]:
    folders = os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/cuda/bin"])
    sanitizer = shutil.which("compute-sanitizer", path=folders)
    if sanitizer is None:
        raise CannotRunError("compute-sanitizer is not installed")
    trial = _sanitized(sanitizer, "memcheck", _table("device", 1)[0]).command
    if b"not supported" in subprocess.run(trial, capture_output=True, check=False).stdout:
        raise CannotRunError("compute-sanitizer does not support this device")
    jobs = [*_table("quick", 1), _check("shapes", "--quick")]
    return [_sanitized(sanitizer, tool, job) for job in jobs for tool in SANITIZER_TOOLS]


@dataclass(frozen=True)
class Section:
    """A part of the run that can be asked for by name. Its jobs run side by side."""

    jobs: Callable[[], list[Job]]
    # Its share of the time, beside those of the other sections that were chosen.
    share: int
    runs_by_default: bool = True
    needs_real_gpu: bool = False


# In the order in which they run, which is that of their value.
SECTIONS = {
    "training": Section(lambda: [_check("training")], 35),
    "conformance": Section(lambda: [_python("conformance", "conformance_cases.py")], 20),
    "benchmarks": Section(lambda: [_python("gpu", "timings.py", "gpu")], 110, needs_real_gpu=True),
    "ops": Section(lambda: _table("table"), 80),
    "dlpack": Section(lambda: [_check("dlpack")], 20),
    "runtime": Section(lambda: [_check("runtime")], 45),
    "memory": Section(lambda: [_check("memory")], 40, needs_real_gpu=True),
    "shapes": Section(lambda: [_check("shapes")], 45),
    "cpu": Section(lambda: [_python("cpu", "timings.py", "cpu")], 75, needs_real_gpu=True),
    "large": Section(lambda: _table("enlarged"), 470, runs_by_default=False),
    "sanitizer": Section(_sanitizer_jobs, 470, runs_by_default=False, needs_real_gpu=True),
}


def _say(line: str) -> None:
    # One write, so that the lines of jobs that run side by side stay whole.
    print(line + "\n", end="", flush=True)


def _kill(process: "subprocess.Popen[str]") -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def _is_over(deadline: float) -> bool:
    return _interrupted.is_set() or time.monotonic() >= deadline


def _kill_when_over(process: "subprocess.Popen[str]", deadline: float) -> None:
    while process.returncode is None and not _is_over(deadline):
        time.sleep(0.05)
    if process.returncode is None:
        _kill(process)


def _follow(process: "subprocess.Popen[str]", prefix: str) -> Counter[str]:
    """Prints the job's lines as they come, but for its totals, the last of which it returns."""
    counts: Counter[str] = Counter()
    for line in process.stdout or []:
        totals = _TOTALS.fullmatch(line.strip())
        if totals is None:
            _say(prefix + line.rstrip())
            continue
        for kind, count in totals.groupdict().items():
            if count is not None:
                counts[kind] = int(count)
    return counts


def run_job(job: Job, deadline: float, prefix: str = "") -> Counter[str]:
    """Returns the job's counts. One that the deadline cuts short counts as skipped once, too."""
    start = time.monotonic()
    if _is_over(deadline):
        _say(f"== {job.name}: SKIPPED, since no time was left")
        return Counter(skipped=1)
    with subprocess.Popen(
        job.command,
        stdin=subprocess.DEVNULL,
        env=os.environ | job.variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        # A group of its own, so that its children end with it and free the GPU.
        start_new_session=True,
    ) as process:
        threading.Thread(target=_kill_when_over, args=(process, deadline), daemon=True).start()
        try:
            counts = _follow(process, prefix)
            status = process.wait()
        finally:
            _kill(process)
    is_cut_short = status == -signal.SIGKILL and _is_over(deadline)
    if is_cut_short:
        counts["skipped"] += 1
    elif status != 0 or counts.total() == 0:
        # A crash, or a sanitizer's finding, shows only in the status.
        counts["failed"] = max(counts["failed"], 1)
    verdict = "CUT SHORT" if is_cut_short else "INCOMPLETE" if counts["skipped"] else "ok"
    if counts["failed"]:
        verdict = f"FAILED ({counts['failed']}, status {status})"
    _say(f"== {job.name}: {verdict}, {counts['passed']} passed, {time.monotonic() - start:.0f} s")
    return counts


def run_sections(sections: dict[str, Section], deadline: float) -> Counter[str]:
    """Runs them in order. Each may take its share of the time that the earlier ones have left."""
    totals: Counter[str] = Counter()
    shares_left = sum(section.share for section in sections.values())
    for name, section in sections.items():
        now = time.monotonic()
        end = now + (deadline - now) * section.share / shares_left
        shares_left -= section.share
        _say(f"== {name}")
        try:
            jobs = section.jobs()
        except CannotRunError as reason:
            _say(f"== {name}: SKIPPED, since {reason}")
            totals["skipped"] += 1
            continue
        prefixes = [f"{job.name}: " if len(jobs) > 1 else "" for job in jobs]
        with ThreadPoolExecutor(PROCESSES) as pool:
            for counts in pool.map(run_job, jobs, [end] * len(jobs), prefixes):
                totals.update(counts)
    return totals


def report(totals: Counter[str]) -> int:
    """Prints the totals, and returns the exit status."""
    _say(f"{totals['skipped']} skipped")
    _say(f"{totals['passed']} passed, {totals['failed']} failed")
    return 1 if totals["failed"] else 3 if totals["skipped"] else 0


def parse_options(arguments: list[str]) -> argparse.Namespace:
    """Its `sections` are those to run, by name and in order."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--simulated", action="store_true", help="use the simulated GPU, with no time limit"
    )
    parser.add_argument("--seconds", type=float, help=f"the time limit (default {DEFAULT_SECONDS})")
    options = parser.parse_args(arguments)
    possible = [
        name for name, part in SECTIONS.items() if not (options.simulated and part.needs_real_gpu)
    ]
    for name in options.sections:
        if name not in possible:
            parser.error(f"cannot run {name}; choose from {', '.join(possible)}")
    chosen = options.sections or [name for name in possible if SECTIONS[name].runs_by_default]
    options.sections = {name: SECTIONS[name] for name in possible if name in chosen}
    if options.seconds is None:
        options.seconds = math.inf if options.simulated else DEFAULT_SECONDS
    if not options.seconds > 0:
        parser.error("--seconds must be above 0")
    return options


def main() -> int:
    """Runs the chosen sections, and returns the exit status."""
    options = parse_options(sys.argv[1:])
    deadline = time.monotonic() + options.seconds
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _interrupted.set())
    folders = [str(BUNDLE / "python"), str(BUNDLE / "checks")]
    os.environ.update(BACKTAPE_DEVICE="GPU:0", PYTHONPATH=os.pathsep.join(folders))
    os.environ.pop("BACKTAPE_SIMULATE_CUDA", None)
    if options.simulated:
        os.environ["BACKTAPE_SIMULATE_CUDA"] = "1"
    totals = run_job(Job("device", _table("device", 1)[0].command), deadline)
    # Nothing else is worth trying without a device.
    if totals["passed"]:
        totals.update(run_sections(options.sections, deadline))
    if options.simulated:
        _say("This was the simulated device. Nothing ran on a GPU.")
    return report(totals)


if __name__ == "__main__":
    sys.exit(main())
