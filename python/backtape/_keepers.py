"""Lets the garbage collector see the gradient functions that tapes and traces hold.

The library holds such a function out of the collector's sight. If the function refers to a model
that has the tape as an attribute, nothing would ever free the three. So the library gets a stand-in
that refers to the function weakly, and the *keepers* hold it: the Python objects of the tapes and
traces that were recording. Should the library still need it when the last keeper has gone, the
stand-in's reference becomes strong.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any


class _Loan:
    """What a function's stand-in and its keepers share."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.weak = weakref.ref(function)
        # Set while it has no keeper.
        self.strong: Callable[..., Any] | None = function
        self.keepers: dict[int, weakref.ref[Keeper]] = {}


class _StandIn:
    """Only the library refers to one, so its end says that the library is done with it."""

    def __init__(self, loan: _Loan) -> None:
        self._loan = loan

    def __call__(self, *args: Any) -> Any:
        function = self._loan.strong or self._loan.weak()
        if function is None:
            raise RuntimeError("a gradient function is being freed along with its tape")
        return function(*args)

    def __del__(self) -> None:
        loan = self._loan
        loan.strong = None
        while loan.keepers:
            if (keeper := loan.keepers.popitem()[1]()) is not None:
                keeper._kept.pop(loan, None)


class Keeper:
    """The base of an object that has a native tape or trace as an attribute."""

    @property
    def _kept(self) -> dict[_Loan, Callable[..., Any]]:
        kept: dict[_Loan, Callable[..., Any]] = vars(self).setdefault("_functions", {})
        return kept

    def _is_recording(self) -> bool:
        raise NotImplementedError

    def _start_keeping(self) -> None:
        """Has it keep the functions that this thread lends while `_is_recording`."""
        _recording_keepers()
        _this_thread.keepers[id(self)] = weakref.ref(self)

    def __del__(self) -> None:
        if kept := vars(self).get("_functions"):
            # The native object goes first, and with it the stand-ins that only it held.
            vars(self).clear()
            for loan, function in list(kept.items()):
                if loan.keepers.pop(id(self), None) is not None and not loan.keepers:
                    loan.strong = function


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.keepers: dict[int, weakref.ref[Keeper]] = {}


_this_thread = _ThreadState()


def _recording_keepers() -> list[Keeper]:
    """This thread's keepers that are recording. It forgets the others."""
    recording = []
    for key, reference in list(_this_thread.keepers.items()):
        keeper = reference()
        if keeper is not None and keeper._is_recording():
            recording.append(keeper)
        else:
            _this_thread.keepers.pop(key, None)
    return recording


def _hand_out(loan: _Loan, function: Callable[..., Any]) -> None:
    for keeper in _recording_keepers():
        keeper._kept[loan] = function
        loan.keepers[id(keeper)] = weakref.ref(keeper)
        loan.strong = None


def share(keeper: Keeper) -> None:
    """Passes the functions of a trace on to the keepers that have recorded its replay."""
    for loan, function in list(keeper._kept.items()):
        _hand_out(loan, function)


def lend(function: Callable[..., Any]) -> Callable[..., Any]:
    """The stand-in to give the library for `function`. Keep no reference to it."""
    loan = _Loan(function)
    _hand_out(loan, function)
    return _StandIn(loan)
