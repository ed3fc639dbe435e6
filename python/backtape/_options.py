"""Keeps a change to an option from being ignored, where an object reads its options only once."""

from __future__ import annotations

import inspect

from backtape._tensor import Tensor, Variable


def refuse_live_values(**options: object) -> None:
    """Raises if an option is a variable or has a derivative, since it is read once as a number."""
    for name, value in options.items():
        if isinstance(value, Variable):
            raise TypeError(
                f"`{name}` is a variable, whose later changes would not count; pass its value"
            )
        if isinstance(value, Tensor):
            value._refuse_if_followed(f"the option `{name}`")


def refuse_attribute_of_wrapper(name: str, wrapped: object) -> None:
    """Raises for a public attribute of what wraps an object, since the object would not see it."""
    if not (name.startswith("_") or wrapped is None or inspect.isroutine(wrapped)):
        raise AttributeError(
            f"setting `{name}` on a wrapper would have no effect on the {type(wrapped).__name__} "
            "inside it; set it on that, which is `__wrapped__`"
        )


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("backtape.")


def _is_settable(cls: type, name: str) -> bool:
    if hasattr(cls, name) or name in inspect.get_annotations(cls):
        return True
    # A user's subclass may have attributes of its own, but not under the name of an option.
    return not _is_ours(cls) and not any(
        name in inspect.signature(base).parameters for base in cls.__mro__ if _is_ours(base)
    )


class FixedOptions:
    """Refuses to set a public attribute that the class does not declare, and so would not read."""

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and not _is_settable(type(self), name):
            kind = type(self).__name__
            raise AttributeError(
                f"setting `{name}` would have no effect on this {kind}, whose options are fixed; "
                f"make a new {kind}"
            )
        super().__setattr__(name, value)
