"""Sums gcov's JSON on stdin into the line coverage of the library's sources in c/."""

import argparse
import json
import os
import re
import sys
from collections import defaultdict

_NOT_THE_LIBRARY = re.compile(r"c/testing/|.*_(test|check|job)\.(c|cc)$|.*/test(ing|_\w+)\.(h|cc)$")


def main() -> int:
    """Prints each folder's share, and fails if the whole is too low."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("least", type=float, help="the percentage that must be covered")
    parser.add_argument("--lines", action="store_true", help="list the lines that never ran")
    options = parser.parse_args()

    # A line counts once, and as run if it ran in any object or instantiation.
    has_run: dict[str, dict[int, bool]] = defaultdict(lambda: defaultdict(bool))
    for report in sys.stdin:
        for file in json.loads(report)["files"]:
            name = os.path.normpath(file["file"])
            if name.startswith("c/") and not _NOT_THE_LIBRARY.match(name):
                for line in file["lines"]:
                    has_run[name][line["line_number"]] |= line["count"] != 0

    folders: dict[str, list[bool]] = defaultdict(list)
    for name, lines in sorted(has_run.items()):
        folders["/".join(name.split("/")[:2])] += lines.values()
        if options.lines and not all(lines.values()):
            print(name, *sorted(number for number, ran in lines.items() if not ran))
    folders["all"] = [ran for lines in has_run.values() for ran in lines.values()]
    for name, flags in folders.items():
        print(f"{name:<16}{sum(flags):>6} of {len(flags):>6}  {sum(flags) / len(flags):.1%}")
    return int(100 * sum(folders["all"]) < options.least * len(folders["all"]))


if __name__ == "__main__":
    sys.exit(main())
