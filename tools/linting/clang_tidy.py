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
from linting.compile_commands import BazelError, compile_commands, write_database

# These get clang-format alone: parsing them needs a large library that linting does not install.
_NEEDS_OTHER_HEADERS = {"benchmarks/peers/torch_steps.cc", "benchmarks/peers/torch_sweep.cc"}

# The build checks the compiler's warnings, so Clang's own would be a second, different set.
_OPTIONS = ["--quiet", "--extra-arg=-w"]

_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
_COMPUTED_INCLUDE = re.compile(rb"^\s*#\s*include\s+\w", re.MULTILINE)
_CUDA_INCLUDE = re.compile(rb"^#include <cu(da|blas)\w*\.h>", re.MULTILINE)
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
    candidates = [folder / name for name in names for folder in (ROOT, path.parent)]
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


def _check(source: str, receipt: Path, database: Path) -> bool:
    command = [str(PROGRAMS / "clang-tidy"), "-p", str(database.parent), *_OPTIONS, source]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    # A file that was edited meanwhile is not the one that the receipt stands for.
    if all(path.read_bytes() == _read(path) for path in _inputs(source)):
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
    return True


def _needs_cuda(source: str) -> bool:
    """Returns whether `source` includes the toolkit's headers, directly or not."""
    return any(_CUDA_INCLUDE.search(_read(path)) for path in _inputs(source))


def _package_of(file: str) -> str:
    folder = next(folder for folder in Path(file).parents if (ROOT / folder / "BUILD").is_file())
    return f"//{'/'.join(folder.parts)}:all"


def run_clang_tidy(files: list[str]) -> bool:
    """Returns whether `files` are clean. A header is checked through a source that uses it."""
    files = [file for file in files if file not in _NEEDS_OTHER_HEADERS]
    sources = {file for file in files if not file.endswith(_INCLUDABLE)}
    if not files:
        return True
    try:
        commands = compile_commands(" + ".join(sorted(set(map(_package_of, files)))))
    except BazelError as error:
        print(error)
        return False

    for header in sorted(set(files) - sources):
        users = [source for source in commands if ROOT / header in _inputs(source)]
        if not users:
            print(f"{header}: not checked, since no source in the chosen packages includes it")
        elif sources.isdisjoint(users):
            sources.add(users[0])
    if not any("/backtape_cuda" in option for command in commands.values() for option in command):
        for source in sorted(filter(_needs_cuda, sources - commands.keys())):
            print(f"{source}: not checked, since this build has no CUDA")
            sources.remove(source)
    unbuilt = sorted(sources - commands.keys())
    for source in unbuilt:
        print(f"{source}: no Bazel target compiles this file")
    receipts = {source: _receipt(source, commands[source]) for source in sources & commands.keys()}
    stale = sorted(source for source, receipt in receipts.items() if not receipt.exists())
    print(
        f"clang-tidy: {len(stale)} to check, {len(receipts) - len(stale)} known clean", flush=True
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        database = write_database(commands, Path(folder))
        clean = list(pool.map(lambda source: _check(source, receipts[source], database), stale))
    return all(clean) and not unbuilt
