"""Finds library code that goes around an extension point; docs/architecture.md lists them."""

import re
from pathlib import Path
from typing import NamedTuple

from linting import ROOT

_LIBRARY = re.compile(r"c/(?!testing/).*(?<!_test)\.(cc|cu|cuh|h)")


class _Rule(NamedTuple):
    forbidden: str
    # The paths where it is allowed.
    allowed_in: str
    remedy: str


_RULES = [
    _Rule(
        r"""(op_name|\bop(\.|->)(schema\(\)\.)?name(\(\))?) *[!=]= *["k]|[!=]= *&[\w:]*Op\(\)""",
        "",
        "declare a trait in the op's schema, and test that",
    ),
    _Rule(r"dynamic_cast<[^>]*(Context|Block)", "", "ask the context a virtual question"),
    _Rule(
        r"\battribute\(\d|\b(attrs|attributes(\(\))?)\[\d",
        r"c/ops/plans/\w+_attributes\.(h|cc)|c/eager/block_call\.cc",
        "decode the attributes with their family's struct",
    ),
    _Rule(
        r"\bthread_local\b",
        r"c/core/.*|c/eager/(thread_state\.h|abstract_tensor_handle\..*|failure\.cc)",
        "add a field to ThreadState",
    ),
]


def check_extension_points(files: list[str]) -> bool:
    """Prints each line of the library among `files` that breaks a rule. True if there is none."""
    is_clean = True
    for file in filter(_LIBRARY.fullmatch, files):
        lines = Path(ROOT, file).read_text().splitlines()
        for rule in (rule for rule in _RULES if not re.fullmatch(rule.allowed_in, file)):
            for number, line in enumerate(lines, start=1):
                if re.search(rule.forbidden, line.partition("//")[0]):
                    print(f"{file}:{number}: {rule.remedy}: {line.strip()}")
                    is_clean = False
    return is_clean
