"""Writes compile_commands.json at the root of the checkout, from what Bazel would run."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from linting import ROOT

# Options that only GCC knows or that name outputs, without and with a value after them.
_DROPPED = re.compile(r"-MD|-fno-canonical-system-headers|-fno-gnu-unique|-frandom-seed=.*")
_DROPPED_WITH_VALUE = {"-MF", "-c", "-o"}

# Each source gets a command of its own, with no precompiled header.
_PLAIN = ["--config=unbatched", "--define=backtape_precompiled_headers=off"]


class BazelError(Exception):
    """Bazel could not describe the build."""


def _bazel(verb: str, *arguments: str) -> str:
    command = [str(ROOT / "tools/bazel"), verb, *_PLAIN, *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BazelError(f"{result.stderr}tools/bazel {verb} failed")
    return result.stdout


def _for_clang(arguments: list[str], output_base: Path) -> Iterator[str]:
    """Rewrites a compiler's command line to work from the checkout."""
    remaining = iter(arguments)
    for argument in remaining:
        if argument in _DROPPED_WITH_VALUE:
            next(remaining)
        elif argument.startswith("external/"):
            yield str(output_base / argument)
        elif argument.startswith("bazel-out/"):
            yield str(output_base / "execroot/backtape" / argument)
        elif not _DROPPED.fullmatch(argument):
            yield argument


def compile_commands(targets: str = "//...") -> dict[str, list[str]]:
    """Maps each source file of `targets` to a command that compiles it from the checkout's root.

    A file that is built in several variants gets the one with the fewest options.
    """
    # Makes the headers that exist only in Bazel's output, such as <backtape/backtape.h>.
    _bazel("build", "--output_groups=compilation_prerequisites_INTERNAL_", *targets.split(" + "))
    query = f'mnemonic("CppCompile", {targets})'
    graph = json.loads(_bazel("aquery", "--output=jsonproto", "--noinclude_artifacts", query))
    output_base = Path(_bazel("info", "output_base").strip())
    variants: list[list[str]] = [action["arguments"] for action in graph.get("actions", [])]
    commands: dict[str, list[str]] = {}
    for arguments in sorted(variants, key=lambda variant: (len(variant), variant)):
        source = arguments[arguments.index("-c") + 1]
        if source not in commands and (ROOT / source).is_file():
            commands[source] = [*_for_clang(arguments, output_base), "-c", source]
    return dict(sorted(commands.items()))


def write_database(commands: dict[str, list[str]], folder: Path) -> Path:
    """Writes `commands` to compile_commands.json in `folder`, and returns that file."""
    entries = [
        {"directory": str(ROOT), "file": source, "arguments": arguments}
        for source, arguments in commands.items()
    ]
    database = folder / "compile_commands.json"
    database.write_text(json.dumps(entries, indent=1) + "\n")
    return database


if __name__ == "__main__":
    argparse.ArgumentParser(prog="tools/compile_commands", description=__doc__).parse_args()
    try:
        print(write_database(compile_commands(), ROOT))
    except BazelError as error:
        sys.exit(str(error))
