"""`with` blocks that Ctrl-C cannot leave open.

Python raises KeyboardInterrupt between the steps of Python code, such as at the very start of an
`__exit__` method or in the middle of a generator. So these blocks begin and end in native code.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from backtape import _native

_Self = TypeVar("_Self")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Switch(Protocol):
    """Turns something on and off for this thread. Neither method may run Python code."""

    def enter(self) -> None: ...
    def leave(self) -> None: ...


class Scope:
    """A context manager that enters a `Switch`, gives itself, and leaves the switch at the end."""

    # Set on entry.
    _switch: Switch

    def _prepare(self) -> Switch:
        """Checks that the block may begin, and gives its switch."""
        raise NotImplementedError

    if TYPE_CHECKING:

        def __enter__(self: _Self) -> _Self: ...
        def __exit__(self, *exception: object) -> None: ...

    else:
        __enter__ = _native.enter_scope
        __exit__ = _native.leave_scope


class SwitchScope(Scope):
    """A scope for the switch that a function makes. It also serves as a decorator."""

    def __init__(self, make_switch: Callable[[], Switch]) -> None:
        self._make_switch = make_switch

    def _prepare(self) -> Switch:
        return self._make_switch()

    def __call__(self, function: _Function) -> _Function:
        @functools.wraps(function)
        def in_scope(*args: Any, **kwargs: Any) -> Any:
            with SwitchScope(self._make_switch):
                return function(*args, **kwargs)

        return cast("_Function", in_scope)
