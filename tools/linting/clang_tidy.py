"""Runs clang-tidy in parallel, and remembers in the user's cache which inputs were clean."""

import functools
import hashlib
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from linting import CACHE, PROGRAMS, ROOT
from linting.batches import Batch, group
from linting.compile_commands import BazelError, compile_commands, write_database

# These get clang-format alone: parsing them needs a large library that linting does not install.
_NEEDS_OTHER_HEADERS = {"benchmarks/peers/torch_steps.cc", "benchmarks/peers/torch_sweep.cc"}
# The simulated GPU compiles all the other sources that use the toolkit.
_NEEDS_CUDA = "c/kernels/gpu/cuda/with_cuda.cc"

# The build checks the compiler's warnings, so Clang's own would be a second, different set.
_OPTIONS = ["--quiet", "--extra-arg=-w"]

_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
_COMPUTED_INCLUDE = re.compile(rb"^\s*#\s*include\s+\w", re.MULTILINE)
_STAND_INS = ROOT / "c/testing/simulator/stand_ins"
_INCLUDABLE = (".def", ".h", ".inc")


@functools.cache
def _read(path: Path) -> bytes:
    return path.read_bytes()


@functools.cache
def _direct_includes(path: Path) -> frozenset[Path]:
    """Returns the project's files that `path` may include, whatever the preprocessor decides."""
    if _COMPUTED_INCLUDE.search(_read(path)):
        return frozenset(file for file in (ROOT / "c").rglob("*") if file.suffix in _INCLUDABLE)
    names = [name.decode() for name in _INCLUDE.findall(_read(path))]
    candidates = [folder / name for name in names for folder in (ROOT, path.parent, _STAND_INS)]
    # Users, and so the examples, know c/ as backtape/.
    candidates += [ROOT / re.sub("^backtape/", "c/", name) for name in names]
    return frozenset(candidate.resolve() for candidate in candidates if candidate.is_file())


@functools.cache
def _inputs(source: str) -> set[Path]:
    """Returns `source` and all of the project's files that it includes, directly or not."""
    found: set[Path] = set()
    pending = {ROOT / source}
    while pending:
        path = pending.pop()
        found.add(path)
        pending |= _direct_includes(path) - found
    return found


@functools.cache
def _toolchain(compiler: str) -> bytes:
    """Identifies the linter and the headers from outside the project."""
    pins = sorted((ROOT / "third_party/environments").glob("*.txt"))
    return subprocess.check_output([compiler, "--version"]) + b"".join(map(_read, pins))


def _receipt(source: str, command: list[str]) -> Path:
    """Returns the file that exists if these very inputs were found clean, in any checkout."""
    # The only absolute paths are Bazel's folders, whose start differs between checkouts.
    options = [re.sub(r"^/.*?/(external|execroot)/", "", option) for option in command + _OPTIONS]
    digest = hashlib.sha256(_toolchain(command[0]) + repr(options).encode())
    configurations = {ROOT / folder / ".clang-tidy" for folder in Path(source).parents}
    for path in sorted(_inputs(source) | set(filter(Path.is_file, configurations))):
        digest.update(os.path.relpath(path, ROOT).encode() + hashlib.sha256(_read(path)).digest())
    return CACHE / "clang-tidy" / digest.hexdigest()


def _run(source: str, command: list[str]) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        write_database({source: command}, Path(folder))
        tidy = [str(PROGRAMS / "clang-tidy"), "-p", folder, *_OPTIONS, source]
        return subprocess.run(tidy, cwd=ROOT, capture_output=True, text=True, check=False)


def _remember_clean(source: str, command: list[str]) -> None:
    # A file that was edited meanwhile is not the one that the receipt stands for.
    if all(path.read_bytes() == _read(path) for path in _inputs(source)):
        receipt = _receipt(source, command)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def _check_alone(source: str, command: list[str]) -> bool:
    result = _run(source, command)
    if result.returncode == 0:
        _remember_clean(source, command)
    else:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def _check(commands: dict[str, list[str]]) -> bool:
    """Checks the sources together, and then alone each that the batch does not clear."""
    together = dict(commands)
    while len(together) > 1:
        with tempfile.TemporaryDirectory() as folder:
            batch = Batch(together, Path(folder))
            result = _run(str(batch.path), batch.command)
        if result.returncode == 0:
            for source, command in together.items():
                _remember_clean(source, command)
            break
        # An error in a header could be any source's.
        for source in batch.blamed(result.stdout) or list(together):
            del together[source]
    cleared = together.keys() if len(together) > 1 else set()
    verdicts = [_check_alone(s, command) for s, command in commands.items() if s not in cleared]
    return all(verdicts)


def _package_of(file: str) -> str:
    folder = next(folder for folder in Path(file).parents if (ROOT / folder / "BUILD").is_file())
    return f"//{'/'.join(folder.parts)}:all"


def run_clang_tidy(files: list[str]) -> bool:
    """Returns whether `files` are clean. A header is checked through a source that uses it."""
    files = [file for file in files if file not in _NEEDS_OTHER_HEADERS]
    sources = {file for file in files if not file.endswith(_INCLUDABLE)}
    if not files:
        return True
    packages = set(map(_package_of, files))
    # Only the simulated GPU has the host compiler build the kernels of a GPU.
    if any(file.startswith("c/kernels/gpu/") for file in files):
        packages.add("//c/testing/simulator:all")
    try:
        commands = compile_commands(" + ".join(sorted(packages)))
    except BazelError as error:
        print(error)
        return False

    for header in sorted(set(files) - sources):
        users = [source for source in commands if ROOT / header in _inputs(source)]
        if not users:
            print(f"{header}: not checked, since no source in the chosen packages includes it")
        elif sources.isdisjoint(users):
            sources.add(users[0])
    if _NEEDS_CUDA in sources - commands.keys():
        print(f"{_NEEDS_CUDA}: not checked, since this build has no CUDA")
        sources.remove(_NEEDS_CUDA)
    unbuilt = sorted(sources - commands.keys())
    for source in unbuilt:
        print(f"{source}: no Bazel target compiles this file")
    built = sources & commands.keys()
    stale = {s: commands[s] for s in built if not _receipt(s, commands[s]).exists()}
    print(f"clang-tidy: {len(stale)} to check, {len(built) - len(stale)} known clean", flush=True)
    groups = [{source: stale[source] for source in members} for members in group(stale)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(_check, groups))
    return all(clean) and not unbuilt
