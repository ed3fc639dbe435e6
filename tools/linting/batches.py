"""Joins sources for clang-tidy, most of whose time goes to the headers that they share.

A batch can only clear its sources: whatever it reports is confirmed on the source alone. It misses
one thing, a using-declaration that only a neighbour in the batch uses.
"""

import bisect
import itertools
import re
from collections import defaultdict
from pathlib import Path

from linting import ROOT

_MOST_SOURCES = 16
_SEARCH_PATH_OPTIONS = {"-I", "-iquote", "-isystem"}
_PROGRAM = re.compile(r"^int main\(", re.MULTILINE)

# A macro's definition starts readability-duplicate-include afresh.
_SEPARATOR = "#define BACKTAPE_NEXT_SOURCE\n"


def _split(command: list[str]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """Returns the command without its source and search paths, and those paths' options."""
    others: list[str] = []
    paths: list[tuple[str, ...]] = []
    arguments = iter(command[:-1])
    for argument in arguments:
        if argument in _SEARCH_PATH_OPTIONS:
            paths.append((argument, next(arguments)))
        elif argument.startswith("-I"):
            paths.append((argument,))
        else:
            others.append(argument)
    return tuple(others), paths


def group(commands: dict[str, list[str]]) -> list[list[str]]:
    """Groups sources of one folder whose options agree, with the largest groups first."""
    alike: dict[object, list[str]] = defaultdict(list)
    for source, command in sorted(commands.items()):
        is_program = _PROGRAM.search((ROOT / source).read_text())
        alike[source if is_program else (Path(source).parent, _split(command)[0])].append(source)
    groups: list[list[str]] = []
    for sources in alike.values():
        count = -(-len(sources) // _MOST_SOURCES)
        groups += [sources[start::count] for start in range(count)]
    return sorted(groups, key=len, reverse=True)


class Batch:
    """One file under `folder` that holds the given sources, and the command that compiles it."""

    def __init__(self, commands: dict[str, list[str]], folder: Path) -> None:
        """Writes the file. `commands` gives each source's own command."""
        self._sources = list(commands)
        first = Path(self._sources[0])
        self.path = folder / first
        self.path.parent.mkdir(parents=True, exist_ok=True)
        texts = [_SEPARATOR + (ROOT / source).read_text() for source in commands]
        self.path.write_text("".join(texts))
        self._last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
        for configuration in (parent / ".clang-tidy" for parent in first.parents):
            if (ROOT / configuration).is_file():
                (folder / configuration).symlink_to(ROOT / configuration)

        others, paths = zip(*map(_split, commands.values()), strict=True)
        search = itertools.chain(*dict.fromkeys(itertools.chain(*paths)))
        self.command = [*others[0], *search, "-ferror-limit=0", str(self.path)]

    def blamed(self, report: str) -> set[str]:
        """Returns the sources in which clang-tidy's `report` finds errors."""
        lines = re.findall(rf"^{re.escape(str(self.path))}:(\d+):\d+: error", report, re.MULTILINE)
        return {self._sources[bisect.bisect_left(self._last_lines, int(line))] for line in lines}
