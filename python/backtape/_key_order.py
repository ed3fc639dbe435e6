"""Matches the gradients of a custom gradient function with the tensors of dictionaries.

The library lists a dictionary's tensors by sorted key, while a reader goes by the order in which
the keys are written. Where the two differ, a position alone does not say which tensor is meant.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any

# The keys on the way to a leaf.
_Path = tuple[Any, ...]


def _paths(structure: Any) -> list[_Path]:
    """One per leaf, in the order of `_nest.flatten`."""
    if isinstance(structure, Mapping):
        return [(key, *path) for key in sorted(structure) for path in _paths(structure[key])]
    if isinstance(structure, (list, tuple)):
        return [path for item in structure for path in _paths(item)]
    return [()]


def _has_one_order(structure: Any) -> bool:
    """Whether each dictionary's keys are written in sorted order."""
    if isinstance(structure, Mapping):
        return list(structure) == sorted(structure) and all(map(_has_one_order, structure.values()))
    return not isinstance(structure, (list, tuple)) or all(map(_has_one_order, structure))


def _positional_parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def _key_named_by(parameter: str, keys: list[str]) -> str | None:
    """The longest of `keys` that stands in `parameter` as in `mean`, `dmean` or `mean_grad`."""
    named = (key for key in keys if re.search(f"(^[dg]?|_){re.escape(key)}($|_)", parameter))
    return max(named, key=len, default=None)


def upstream_order(value: Any, gradient: Callable[..., Any]) -> list[int] | None:
    """For each parameter of `gradient`, the position of its leaf among the flattened `value`.

    Parameters that are named after the keys go by name, and others by position. None if they are
    not, and the positions are in doubt.
    """
    paths = _paths(value)
    positions = list(range(len(paths)))
    keyed = [i for i in positions if paths[i]]
    if not keyed:
        return positions
    keys = [str(paths[i][-1]) for i in keyed]
    parameters = _positional_parameters(gradient)
    named = [_key_named_by(parameters[i], keys) for i in keyed if i < len(parameters)]
    if len(named) == len(set(keys)) == len(keys) and set(named) == set(keys):
        leaf_of = dict(zip(keys, keyed, strict=True))
        for parameter, key in zip(keyed, named, strict=True):
            positions[parameter] = leaf_of[str(key)]
        return positions
    return positions if _has_one_order(value) else None


def check_gradients_line_up(gradients: Any, arguments: Any, given: list[bool]) -> None:
    """Fails unless each flattened gradient is plainly that of the flattened argument in its place.

    Args:
        gradients: what the gradient function has returned for the arguments.
        arguments: the positional arguments of the block.
        given: for each leaf of `arguments`, whether `gradients` has one for it.
    """
    wanted = [path for path, is_given in zip(_paths(arguments), given, strict=True) if is_given]
    for got, expected in zip(_paths(gradients), wanted, strict=False):
        if got == expected:
            continue
        if (got and expected) or not _has_one_order(gradients if got else arguments):
            raise ValueError(
                f"custom_gradient: a gradient under the keys {list(got)} stands in the place of an "
                f"argument under {list(expected)}; give the gradients the arguments' structure"
            )
