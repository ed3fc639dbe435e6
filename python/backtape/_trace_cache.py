"""The traces that a traced function keeps, by their signatures."""

from __future__ import annotations

import collections
import gc
import itertools
import types
import weakref
from collections.abc import Iterable
from typing import Any

from backtape import _native
from backtape._keepers import Keeper
from backtape._signature import NoPartOfSignature, first_difference

# No lock guards these classes, since a fork or a finalizer could strand one. Each step on a
# dictionary is atomic, and a lost race costs a recording.


class Entry(Keeper):
    """One signature's trace, and the structures that its results have had."""

    def __init__(self) -> None:
        """Nothing is recorded yet."""
        self.trace = _native.Trace()
        self.is_recording = False
        # A function is recorded again when a variable is frozen, and may then return None for it.
        self.structures: list[Any] = []
        self.last_use = 0
        # The objects whose ids are in the signature, weakly where they allow that.
        self.guards: list[object] = []

    def _is_recording(self) -> bool:
        return self.is_recording


class Traces(NoPartOfSignature):
    """The entries that were used last. One goes as soon as an object in its signature does."""

    def __init__(self, capacity: int) -> None:
        """Keeps at most `capacity` entries."""
        self.capacity = capacity
        self.num_recordings = 0
        self._entries: dict[object, Entry] = {}
        self._clock = itertools.count(1)

    def __reduce__(self) -> tuple[Any, ...]:
        """A deep copy of a model starts without traces, which would use the original's weights."""
        return Traces, (self.capacity,)

    def find(self, key: object) -> Entry | None:
        """The entry for `key`, if there is one."""
        entry = self._entries.get(key)
        if entry is not None:
            entry.last_use = next(self._clock)
        return entry

    def add(self, key: object, identities: Iterable[object], entry: Entry) -> Entry:
        """Returns `entry`, or the one that another thread has added for `key`."""
        weak_self = weakref.ref(self)

        def forget(_: object) -> None:
            if (traces := weak_self()) is not None:
                traces.remove(key)

        entry.guards = [
            weakref.ref(each, forget) if type(each).__weakrefoffset__ else each
            for each in identities
        ]
        entry.last_use = next(self._clock)
        entry = self._entries.setdefault(key, entry)
        entries = self._entries.copy()
        if len(entries) > self.capacity:
            self.remove(min(entries.items(), key=lambda item: item[1].last_use)[0])
        return entry

    def remove(self, key: object) -> None:
        """Drops the entry for `key`, if there is one."""
        self._entries.pop(key, None)


class _OwnTraces(NoPartOfSignature, list[Traces]):
    """The traces that an instance holds itself. A deep copy or a pickle of it gets none."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _OwnTraces, ()


class InstanceTraces:
    """A method's traces for each instance. It keeps no instance alive."""

    def __init__(self, capacity: int) -> None:
        """Each instance gets up to `capacity` entries."""
        self._capacity = capacity
        # By the instance's id, weak references to it and to its traces.
        self._references: dict[int, tuple[weakref.ref[Any], weakref.ref[Traces]]] = {}
        self._held: dict[int, Traces] = {}

    def of(self, instance: object) -> Traces:
        """The traces of an instance that allows weak references."""
        key = id(instance)
        references = self._references.get(key)
        if references is not None and (traces := references[1]()) is not None:
            return traces
        weak_self = weakref.ref(self)

        def forget(_: object) -> None:
            if (table := weak_self()) is not None:
                table._references.pop(key, None)
                table._held.pop(key, None)

        traces = self._held.setdefault(key, Traces(self._capacity))
        self._references[key] = weakref.ref(instance, forget), weakref.ref(traces)
        return traces

    def avoid_keeping_alive(self, instance: object, entry: Entry) -> None:
        """Moves the traces into the instance if `entry` refers to that, as a closure may.

        The two are then an ordinary cycle, which the garbage collector frees.
        """
        if (
            id(instance) in self._held
            and hasattr(instance, "__dict__")
            and _reaches(entry, instance)
        ):
            own = _OwnTraces(vars(instance).get("_backtape_traces", ()))
            own.append(self.of(instance))
            vars(instance)["_backtape_traces"] = own
            self._held.pop(id(instance), None)


def _reaches(start: object, goal: object) -> bool:
    """Whether references lead from one to the other, except through a module or a class."""
    seen = {id(start): start}
    pending = [start]
    while pending:
        source = pending.pop()
        skipped = source.__globals__ if isinstance(source, types.FunctionType) else None
        for each in gc.get_referents(source):
            if each is goal:
                return True
            is_shared = each is skipped or issubclass(type(each), (type, types.ModuleType))
            if not is_shared and id(each) not in seen:
                seen[id(each)] = each
                pending.append(each)
    return False


class RetraceWatch:
    """Notices a function for which nearly every call makes a new trace."""

    _CALLS = 20
    _TOO_MANY = 16

    def __init__(self) -> None:
        """No call has been made yet."""
        self._recent: collections.deque[bool] = collections.deque(maxlen=self._CALLS)
        self._last_key: object = None
        self._has_told = False

    def note(self, key: object, *, is_new: bool) -> str | None:
        """Counts a call. Once at the most, it returns what to tell the user."""
        if self._has_told:
            return None
        before, self._last_key = self._last_key, key
        self._recent.append(is_new)
        if not is_new or self._recent.count(True) < self._TOO_MANY:
            return None
        self._has_told = True
        path = "".join(
            f".{step}"
            if isinstance(step, str)
            else f"[{step}]"
            if isinstance(step, int)
            else "[...]"
            for step in first_difference(before, key)
        )
        cause = f"; `{path.lstrip('.')}` differs from the call before" if path else ""
        return (
            f"has been recorded anew in {self._TOO_MANY} of its last {self._CALLS} calls, which is "
            f"slower than not tracing it{cause}. Pass what changes as a tensor of a fixed shape, "
            "or keep it in a variable or away from the arguments"
        )
