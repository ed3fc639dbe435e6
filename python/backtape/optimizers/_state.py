"""The state that the library keeps for an optimizer, and how a pickle or a copy gets it."""

from __future__ import annotations

import re
from typing import Any

from backtape import _native
from backtape._options import FixedOptions
from backtape._tensor import Variable

# Under such a name the state lists a variable of the model itself.
_OF_THE_MODEL = re.compile(r"variable\.\d+|group\.\d+\.member\.\d+")


class NamedState(dict[str, Variable]):
    """What `state()` gives. Merging refuses to drop a variable, since all states use like names."""

    def update(self, *args: Any, **kwargs: Any) -> None:
        """As for any dictionary, but a name may not change its variable."""
        for name, variable in dict(*args, **kwargs).items():
            if _native.address_of(self.setdefault(name, variable)) != _native.address_of(variable):
                raise ValueError(
                    f"both states have {name!r}, and one of them would be lost; give the names of "
                    "each a prefix that ends in a dot"
                )

    def __ior__(self, other: Any) -> NamedState:  # type: ignore[override]
        self.update(other)
        return self

    def __or__(self, other: Any) -> NamedState:  # type: ignore[override]
        return NamedState(self).__ior__(other)

    def __ror__(self, other: Any) -> NamedState:  # type: ignore[override]
        return NamedState(other).__ior__(self)


class NativeState(FixedOptions):
    """The base of what has one of the C API's optimizers behind it.

    That cannot be copied. So a copy makes its own, for its own variables, and takes on the values.
    """

    _optimizer: _native.Optimizer | None = None
    _state: dict[str, Variable]

    def _make_native(self) -> _native.Optimizer:
        """A new one, from the attributes of this object."""
        raise NotImplementedError

    def _start(self) -> None:
        self._optimizer = self._make_native()
        self._list_state()

    def _started(self) -> _native.Optimizer:
        if self._optimizer is None:
            raise RuntimeError("this optimizer has no state yet; see `build`")
        return self._optimizer

    def _list_state(self) -> None:
        self._state = self._started().state(Variable)
        for name, variable in self._state.items():
            variable.name = name

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        if attributes.pop("_optimizer", None) is not None:
            own = {name: v for name, v in self._state.items() if not _OF_THE_MODEL.fullmatch(name)}
            attributes["_state"] = own
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        # Every kind has some state of its own once it has started.
        if copied := self._state:
            self._start()
            for name, variable in copied.items():
                self._state[name].assign(variable)
