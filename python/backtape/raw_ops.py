"""Every op under TensorFlow's name for it, as in `raw_ops.MatMul(a=x, b=y, transpose_b=True)`.

The functions are made from the library's schemas on first use, so ops of your own are here too.
By position, tensors come before attributes, which is not always TensorFlow's order. An input that
has a default may be left out, and any arguments after it are then given by keyword.
"""

import typing as _typing

from backtape import _generate, _schema
from backtape import errors as _errors


def __getattr__(name: str) -> _typing.Any:
    try:
        function = globals()[name] = _generate.make_function(name)
    except _errors.NotFoundError:
        raise AttributeError(f"backtape has no op named {name!r}") from None
    return function


def __dir__() -> list[str]:
    return _schema.all_names()
