"""Checks the format and lint of all files that git does not ignore, or of those under PATHs."""

import argparse
import functools
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from linting import CACHE, PROGRAMS, ROOT
from linting.clang_tidy import run_clang_tidy
from linting.extension_points import check_extension_points

_PYTHON_TEST = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|conftest)\.py")

# Takes files relative to the checkout's root, and returns whether they are clean.
Linter = Callable[[list[str]], bool]


def _files_under(paths: list[Path]) -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    listing = subprocess.check_output([*command, *map(str, paths)], cwd=ROOT, text=True)
    return sorted({file for file in listing.split("\0") if (ROOT / file).is_file()})


def _is_shell_script(file: str) -> bool:
    with (ROOT / file).open("rb") as stream:
        return file.endswith(".sh") or bool(re.match(rb"#!.*\b(ba)?sh\b", stream.readline(80)))


def _run(command: list[str], files: list[str]) -> bool:
    arguments = [str(PROGRAMS / command[0]), *command[1:], *files]
    return subprocess.run(arguments, cwd=ROOT, check=False).returncode == 0


def _mypy(files: list[str]) -> bool:
    # NumPy's types come from the environment that the package is tested in.
    prefix = subprocess.check_output([ROOT / "tools/environment", "python"], text=True).strip()
    options = [f"--cache-dir={CACHE}/mypy", f"--python-executable={prefix}/bin/python"]
    return _run(["mypy", "--no-error-summary", *options], files)


def _steps(files: list[str], fix: bool) -> list[tuple[str, Linter, list[str]]]:
    """Returns each step's name, linter and files."""

    def named(pattern: str) -> list[str]:
        return [file for file in files if re.fullmatch(pattern, Path(file).name)]

    def program(command: str, checking: str = "", fixing: str = "") -> Linter:
        return functools.partial(_run, f"{command} {fixing if fix else checking}".split())

    starlark = named(r"BUILD|WORKSPACE|.*\.(BUILD|bazel|bzl)")
    python = named(r".*\.pyi?")
    # mypy takes a module or its stub, not both.
    typed = [f for f in python if not _PYTHON_TEST.fullmatch(f) and f"{f}i" not in python]
    clang_format = program("clang-format", "--dry-run --Werror", "-i")

    def buildifier(chosen: list[str]) -> bool:
        # Fixing succeeds even where warnings remain, so a check follows it.
        fixed = not fix or _run(["buildifier", "--lint=fix"], chosen)
        return _run(["buildifier", "--mode=check", "--lint=warn"], chosen) and fixed

    return [
        ("clang-format", clang_format, named(r".*\.(c|cc|cu|cuh|def|h|inc)")),
        ("buildifier", buildifier, starlark),
        ("shellcheck", program("shellcheck -x"), list(filter(_is_shell_script, files))),
        ("ruff format", program("ruff format --quiet --no-cache", "--diff"), python),
        ("ruff check", program("ruff check --quiet --no-cache", "", "--fix"), python),
        ("mypy", _mypy, typed),
        ("extension points", check_extension_points, named(r".*\.(cc|cu|cuh|h)")),
        ("clang-tidy", run_clang_tidy, named(r".*\.(c|cc|def|h|inc)")),
    ]


def main() -> int:
    """Runs each step that has files, prints its verdict, and returns the exit status."""
    parser = argparse.ArgumentParser(prog="tools/lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH")
    parser.add_argument(
        "--fix", action="store_true", help="format, and apply ruff's and buildifier's fixes"
    )
    options = parser.parse_intermixed_args()
    for path in options.paths:
        if not path.exists() or not path.resolve().is_relative_to(ROOT):
            parser.error(f"{path} is not a file or folder of this checkout")

    files = _files_under([path.resolve() for path in options.paths])
    verdicts = []
    for name, linter, chosen in _steps(files, options.fix):
        if chosen:
            verdicts.append(linter(chosen))
            print(f"lint {'passed' if verdicts[-1] else 'FAILED'}: {name}", flush=True)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
