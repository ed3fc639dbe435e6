"""Functions whose gradient is not the one that a tape would record."""

import contextlib
import functools
import inspect
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from backtape import _host_numbers, _keepers, _key_order, _native, _nest, _numpy_calls
from backtape._convert import convert_like, convert_to_tensor
from backtape._options import refuse_attribute_of_wrapper
from backtape._scope import SwitchScope
from backtape._tensor import Tensor, TensorBase, variable_of

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _is_tensor(leaf: Any) -> bool:
    return isinstance(leaf, TensorBase)


def _tensors_in(structure: Any) -> tuple[Tensor, ...]:
    """The leaves that are tensors, and the present values of those that are variables."""
    return tuple(convert_to_tensor(leaf) for leaf in _nest.flatten(structure) if _is_tensor(leaf))


def _with_tensors(structure: Any, tensors: Any) -> Any:
    """Undoes `_tensors_in`."""
    remaining = iter(tensors)
    leaves = [next(remaining) if _is_tensor(leaf) else leaf for leaf in _nest.flatten(structure)]
    return _nest.pack_like(structure, iter(leaves))


def _takes_variables(function: Callable[..., Any]) -> bool:
    return any(
        parameter.name == "variables" or parameter.kind is parameter.VAR_KEYWORD
        for parameter in inspect.signature(function).parameters.values()
    )


def _requires_variables(function: Callable[..., Any]) -> bool:
    try:
        parameter = inspect.signature(function).parameters.get("variables")
    except ValueError:
        return False
    return parameter is not None and parameter.default is parameter.empty


def _adapt_gradient(
    gradient: Callable[..., Any], args: Any, variables: list[TensorBase], has_value: Any
) -> Callable[[list[Tensor]], list[Tensor | None]]:
    """`has_value` has the structure of the block's value, with False in the place of None."""
    leaves = _nest.flatten(args)
    inputs = [leaf for leaf in leaves if _is_tensor(leaf)]

    def adapted(upstream: list[Tensor]) -> list[Tensor | None]:
        remaining = iter(upstream)
        flat = [next(remaining) if present else None for present in _nest.flatten(has_value)]
        order = _key_order.upstream_order(has_value, gradient)
        if order is None:
            raise TypeError(
                "custom_gradient: the value is a dictionary whose keys are not in sorted order, so "
                "it is not clear which upstream gradient is which; name the gradient function's "
                "parameters after the keys"
            )
        weights = [flat[position] for position in order]
        if variables or _requires_variables(gradient):
            returned = gradient(*weights, variables=list(variables))
            if not isinstance(returned, (list, tuple)) or len(returned) != 2:
                raise ValueError(
                    "custom_gradient: with `variables`, the gradient function must return a pair: "
                    "the gradients of the arguments, and a list of those of the variables"
                )
            structured, of_variables = returned[0], _nest.flatten(returned[1])
            if len(of_variables) != len(variables):
                raise ValueError(
                    f"custom_gradient: {len(of_variables)} gradients for {len(variables)} variables"
                )
        else:
            structured, of_variables = gradient(*weights), []
        of_arguments = _nest.flatten(structured)
        covers_all = len(of_arguments) == len(leaves)
        if covers_all:
            of_arguments = [g for g, x in zip(of_arguments, leaves, strict=True) if _is_tensor(x)]
        elif len(of_arguments) != len(inputs) and (inputs or of_arguments != [None]):
            raise ValueError(
                f"custom_gradient: {len(of_arguments)} gradients for {len(leaves)} arguments"
            )
        given = [covers_all or _is_tensor(leaf) for leaf in leaves]
        _key_order.check_gradients_line_up(structured, args, given)
        pairs = zip([*of_arguments[: len(inputs)], *of_variables], inputs + variables, strict=True)
        return [None if g is None else convert_like(g, x) for g, x in pairs]

    return adapted


def _keep_own_copies(gradient: Callable[..., Any], arguments: list[Any]) -> None:
    """Has `gradient` close over copies of the arrays among `arguments`, which a loop may refill."""
    arrays = {id(x) for x in arguments if isinstance(x, np.ndarray) and x.flags.writeable}
    for cell in getattr(gradient, "__closure__", None) or ():
        # A cell is empty if its variable was never assigned.
        with contextlib.suppress(ValueError):
            if id(cell.cell_contents) in arrays:
                cell.cell_contents = cell.cell_contents.copy()


class _Decorated:
    """`decorator(target)`, made anew for each call, so that it holds no closure."""

    __wrapped__: Callable[..., Any]

    def __init__(self, decorator: _Decorator, target: Callable[..., Any]) -> None:
        self._decorator = decorator
        functools.update_wrapper(self, target, ("__name__", "__qualname__", "__doc__"), ())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return inspect.unwrap(self._decorator)(self.__wrapped__)(*args, **kwargs)

    def __setattr__(self, name: str, value: object) -> None:
        refuse_attribute_of_wrapper(name, vars(self).get("__wrapped__"))
        super().__setattr__(name, value)


def _copyable(decorator: _Decorator) -> _Decorator:
    """Has a copy or a pickle of `decorator(model.method)` or `decorator(layer)` use the new object.

    Python copies no closure, but it does copy an object's attributes.
    """

    @functools.wraps(decorator)
    def decorate(f: Callable[..., Any]) -> Callable[..., Any]:
        if hasattr(type(f), "__get__") and not inspect.ismethod(f):
            return decorator(f)
        return _Decorated(decorate, f)

    return decorate


@_copyable
def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """A decorator for a function that returns its value and its own gradient function.

    The gradient function takes an upstream gradient per tensor of the value, and returns a gradient
    per positional argument, or None for zero. It may leave out all that are not tensors. If it
    computes with ops, it is differentiable in turn. If it uses values that it or `f` has read on
    the host, it serves only first derivatives in reverse mode, and the others fail.

    If the value is a dictionary, name the gradient function's parameters after its keys. For an
    argument that is a dictionary, return a dictionary.

    If `f` reads trainable variables, the gradient function gets their list as the keyword argument
    `variables`, and returns a pair: the gradients of the arguments, and those of the variables. Any
    other tensor that `f` uses, a keyword argument included, must not need a gradient.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        inputs = _tensors_in(args)
        args = _with_tensors(args, inputs)
        surroundings = _host_numbers.surroundings_of(f)
        block = _native.Block(False, inputs)
        with SwitchScope(lambda: block):
            returned = f(*args, **kwargs)
            if not (isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])):
                raise TypeError("custom_gradient: `f` must return a value and a gradient function")
            value, gradient = returned
            _keep_own_copies(gradient, _nest.flatten((args, list(kwargs.values()))))
            leaves = [None if y is None else convert_to_tensor(y) for y in _nest.flatten(value)]
            variables = [variable_of(handle) for handle in block.variables()]
            if variables and not _takes_variables(gradient):
                raise TypeError(
                    f"custom_gradient: the function reads {len(variables)} trainable variables, so "
                    "its gradient function must take the keyword argument `variables`"
                )
            if block.has_read_on_host():
                older = [*surroundings, *_nest.flatten((args, list(kwargs.values())))]
                if not _host_numbers.may_hold_host_numbers(gradient, older):
                    block.trust_host_numbers()
            has_value = _nest.pack_like(value, iter([y is not None for y in leaves]))
            adapted = _adapt_gradient(gradient, args, variables, has_value)
            adapted = _numpy_calls.as_gradient_function(adapted)
            outputs = block.finish(_tensors_in(leaves), _keepers.lend(adapted))
        return _nest.pack_like(value, iter(_with_tensors(leaves, outputs)))

    return decorated


@_copyable
def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """A version of `f` of which tapes keep only what goes in. Its gradient replays its ops.

    The variables and tensors that `f` uses get their gradients, at the values that they had. `f`
    itself runs once. A replay has the same random draws, and updates no variable.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        # The block finds the tensors among the arguments as it does any that `f` captures.
        block = _native.Block(True, ())
        with SwitchScope(lambda: block):
            value = f(*args, **kwargs)
            for leaf in _nest.flatten(value):
                # Tensors inside any other object would silently lose their gradients.
                if not (leaf is None or isinstance(leaf, (TensorBase, numbers.Number, str))):
                    raise TypeError(f"recompute_grad: `f` must return tensors, not {leaf!r:.80}")
            outputs = block.finish(_tensors_in(value), None)
        return _with_tensors(value, outputs)

    return decorated
