"""Gradients of a user's own under forward mode and higher orders: each is right, or fails."""

import functools
import math
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt
from backtape import autodiff

Refused = bt.errors.FailedPreconditionError
POINT = np.array([0.5, 2.0])
THREE = np.float64(3)
STASH = {}
SCRATCH = types.ModuleType("scratch")
BUFFER = np.zeros(2)
LAST = 0.0


def reverse(f):
    return lambda x: autodiff.gradient(f, x)


def forward(f):
    return lambda x: autodiff.jvp(f, x, np.ones(x.shape))[1]


def identity_with(gradient):
    return bt.custom_gradient(lambda x: (x * 1.0, gradient))


def jacobian_by_rows(f, point):
    x = bt.Variable(point)
    with bt.GradientTape() as tape:
        y = f(x)
    return tape.jacobian(y, x)


class Slope:
    def __init__(self, values):
        self.values = values

    def times(self, upstream):
        return upstream * self.values


def reads_in_the_gradient(x):
    return bt.sin(x), lambda g: g * np.cos(x.numpy())


def reads_its_value_in_the_gradient(x):
    y = bt.stop_gradient(bt.sin(x))
    return y, lambda g: g * np.sqrt(1 - y.numpy() ** 2) * [1, -1]


def keeps_an_array(x):
    slope = np.cos(x.numpy())
    return np.sin(x.numpy()), lambda g: g * slope


def keeps_floats(x):
    slopes = [math.cos(float(item)) for item in x]
    return bt.sin(x), lambda g: bt.stack([g[i] * slopes[i] for i in range(2)])


def keeps_a_tensor(x):
    slope = bt.constant(np.cos(x.numpy()))
    return bt.sin(x), lambda g: g * slope


def keeps_an_object(x):
    return bt.sin(x), Slope(np.cos(x.numpy())).times


def keeps_an_argument(x):
    return bt.sin(x), functools.partial(bt.multiply, np.cos(x.numpy()))


def keeps_a_global(x):
    STASH["slope"] = np.cos(x.numpy())
    return bt.sin(x), lambda g: g * STASH["slope"]


def fills(buffer, view):
    def fills_an_older_array(x):
        np.cos(x.numpy(), out=buffer)
        return bt.sin(x), lambda g: g * view

    return fills_an_older_array


def fills_a_global_array(x):
    BUFFER[:] = np.cos(x.numpy())
    return bt.sin(x), lambda g: g * BUFFER


class Shelf:
    def times(self, upstream):
        return upstream * self.slope


def sets_a_class_attribute(x):
    Shelf.slope = np.cos(x.numpy())
    return bt.sin(x), lambda g: g * Shelf.slope


def sets_the_class_of_an_object(x):
    Shelf.slope = np.cos(x.numpy())
    return bt.sin(x), Shelf().times


def sets_a_module_attribute(x):
    SCRATCH.slope = np.cos(x.numpy()).tolist()
    return bt.sin(x), lambda g: g * SCRATCH.slope


def remember(number):
    global LAST
    LAST = number


def has_a_helper_set_a_global(x):
    remember(math.cos(float(x[1])))
    return bt.sin(x), lambda g: g * bt.stack([bt.cos(x[0]), bt.constant(LAST, x.dtype)])


@pytest.mark.parametrize("wrap", [lambda f: f, bt.recompute_grad])
@pytest.mark.parametrize(
    "block",
    [
        reads_in_the_gradient,
        reads_its_value_in_the_gradient,
        keeps_an_array,
        keeps_floats,
        keeps_a_tensor,
        keeps_an_object,
        keeps_an_argument,
        keeps_a_global,
        fills(BUFFER, np.broadcast_to(BUFFER, [2])),
        fills_a_global_array,
        sets_a_class_attribute,
        sets_the_class_of_an_object,
        sets_a_module_attribute,
        has_a_helper_set_a_global,
    ],
)
def test_a_slope_from_the_host_has_no_derivative(block, wrap):
    sin = wrap(bt.custom_gradient(block))
    for slope in (reverse(sin), forward(sin)):
        assert_allclose(slope(POINT), np.cos(POINT))
        for second in (reverse(slope), forward(slope)):
            with pytest.raises(Refused, match="read on the host"):
                second(POINT)


def test_a_value_from_the_host_has_every_derivative():
    one = bt.constant(np.ones(2))

    @bt.custom_gradient
    def cube_root(x, *, factor):
        y = bt.constant(np.cbrt(x.numpy()))
        return y, lambda g: factor * one * g / (THREE * y**2.0)

    f = functools.partial(cube_root, factor=1.0)
    assert_allclose(autodiff.hessian(f, POINT), np.diag(-2 / 9 * POINT ** (-5 / 3)))
    assert_allclose(forward(reverse(reverse(f)))(POINT), 10 / 27 * POINT ** (-8 / 3))


def test_helpers_classes_and_library_constants_are_no_slopes():
    class Root:
        @staticmethod
        def slope(y):
            return math.pi / (2 * y * np.pi)

    @bt.custom_gradient
    def root(x):
        y = bt.constant(np.sqrt(x.numpy()))
        return y, lambda g: bt.multiply(g, Root.slope(y))

    assert_allclose(autodiff.hessian(root, POINT), np.diag(-(POINT**-1.5) / 4))


def test_an_outside_solver_whose_gradient_calls_it_again_has_a_hessian():
    @bt.custom_gradient
    def solve(a, b):
        x = bt.constant(np.linalg.solve(a.numpy(), b.numpy()))

        def gradient(upstream):
            of_b = solve(bt.transpose(a), upstream)
            return -of_b @ bt.transpose(x), of_b

        return x, gradient

    a, b = np.array([[3.0, 1.0], [-1.0, 2.0]]), bt.constant(np.array([[1.0], [2.0]]))
    assert_allclose(
        autodiff.hessian(lambda a: solve(a, b) ** 2, a),
        autodiff.hessian(lambda a: bt.linalg.solve(a, b) ** 2, a),
        atol=1e-14,
    )
    with pytest.raises(Refused, match="on the host"):
        forward(lambda a: solve(a, b))(a)


def test_a_softmax_in_numpy_gives_no_tangent_but_the_right_jacobian():
    softmax = bt.register_op(
        "TestHostSoftmax", lambda x: np.exp(x) / np.exp(x).sum(), inputs={"x": ["float64"]}
    )

    @bt.RegisterGradient("TestHostSoftmax")
    def _(op, upstream):
        y, g = op.outputs[0].numpy(), upstream.numpy()
        return y * (g - y @ g)

    with pytest.raises(Refused, match="reads the upstream gradient on the host"):
        forward(softmax)(POINT)
    assert_allclose(
        autodiff.jacobian(lambda x: bt.tile(softmax(x), [2]), POINT),
        autodiff.jacobian(lambda x: bt.tile(bt.nn.softmax(x), [2]), POINT),
    )
    with pytest.raises(Refused, match="read on the host"):
        autodiff.hessian(lambda x: softmax(x)[0], POINT)


@pytest.mark.parametrize(
    "gradient",
    [
        lambda g: g / max(1.0, float(bt.reduce_max(bt.abs(g))) / 2),
        lambda g: g if bt.reduce_all(bt.abs(g) < 2.5) else None,
        lambda g: bt.where(bt.abs(g) < 2.5, g, bt.zeros_like(g)),
        lambda g: bt.einsum("i,i->i", g, g),
        lambda g: bt.concat([g[:1], np.ones(1)], 0),
        lambda g: bt.cast(bt.cast(g, bt.float16), g.dtype),
        bt.custom_gradient(lambda g: (g / max(1.0, float(g[0])), lambda h: h)),
    ],
)
def test_a_gradient_that_is_not_linear_gives_no_tangent_but_the_right_jacobian(gradient):
    def f(x):
        return bt.concat([identity_with(gradient)(x) * 3.0, identity_with(gradient)(x) * 0.1], 0)

    for function in (f, bt.recompute_grad(f), bt.function(f)):
        with pytest.raises(Refused, match="no tangent follows"):
            forward(function)(POINT)
        assert_array_equal(autodiff.jacobian(function, POINT), jacobian_by_rows(f, POINT))


def test_an_op_is_linear_only_as_declared():
    def tangent(name, gradient, **declaration):
        inputs = {"x": ["float64"], "y": ["float64"]}
        op = bt.register_op(name, np.multiply, inputs=inputs, **declaration)
        bt.RegisterGradient(name)(lambda call, g: [op(g, x) for x in reversed(call.inputs)])
        return forward(identity_with(functools.partial(gradient, op)))(POINT)

    assert_array_equal(tangent("TestInX", lambda op, g: op(g, POINT), linear_in=["x"]), POINT)
    both = {"linear_in_each": ["x", "y"]}
    assert_array_equal(tangent("TestInEach", lambda op, g: op(POINT, g), **both), POINT)
    for name, gradient, declaration in [
        ("TestInNone", lambda op, g: op(g, POINT), {}),
        ("TestNotInY", lambda op, g: op(POINT, g), {"linear_in": ["x"]}),
        ("TestNotInBoth", lambda op, g: op(g, g), both),
    ]:
        with pytest.raises(Refused, match=f"through {name}"):
            tangent(name, gradient, **declaration)
    with pytest.raises(ValueError, match="'z', which is not an input"):
        tangent("TestInZ", None, linear_in=["z"])
    with pytest.raises(ValueError, match="not both"):
        tangent("TestTwice", None, linear_in=["x"], **both)


@pytest.mark.parametrize("wrap", [lambda f: f, bt.function, bt.recompute_grad])
def test_a_gradient_reads_variables_as_its_block_saw_them(wrap):
    w, frozen, x = bt.Variable(3.0), bt.Variable(5.0, trainable=False), bt.Variable(2.0)

    @wrap
    @bt.custom_gradient
    def scale(x):
        return x * w * frozen, lambda g, variables: (g * variables[0] * frozen, [g * x * frozen])

    with bt.GradientTape() as outer:
        with bt.GradientTape() as tape:
            y = scale(x * 1.0)
        w.assign(100.0)
        frozen.assign(100.0)
        of_x, of_w = tape.gradient(y, [x, w])
    assert (float(of_x), float(of_w), float(outer.gradient(of_x, w))) == (15, 10, 5)


def test_a_gradient_may_read_a_variable_on_the_host_while_that_is_unchanged():
    w, x = bt.Variable(3.0), bt.Variable(2.0)

    @bt.custom_gradient
    def scale(x):
        return x * w, lambda g, variables: (g * float(w), [g * x])

    with bt.GradientTape() as outer:
        with bt.GradientTape(persistent=True) as tape:
            y = scale(x)
        slope = tape.gradient(y, x)
    assert float(slope) == 3
    with pytest.raises(Refused, match="read on the host"):
        outer.gradient(slope, w)
    w.assign(4.0)
    with pytest.raises(Refused, match="has changed since the block read it"):
        tape.gradient(y, x)


def slope_of_width(gradient, keys=("width", "height")):
    factors = {"width": 2.0, "height": 3.0}
    f = bt.custom_gradient(lambda x: ({key: x * factors[key] for key in keys}, gradient))
    return float(autodiff.gradient(lambda x: f(x)["width"], 1.0))


def test_upstream_gradients_of_a_dictionary_go_by_name():
    assert slope_of_width(lambda width, height: 2 * width + 3 * height) == 2
    assert slope_of_width(lambda d_height, dwidth: 2 * dwidth + 3 * d_height) == 2
    assert slope_of_width(lambda a, b: 3 * a + 2 * b, keys=("height", "width")) == 2
    for unnamed in (lambda a, b: 2 * a + 3 * b, lambda *both: both[0]):
        with pytest.raises(TypeError, match="name the gradient function's parameters"):
            slope_of_width(unnamed)


def test_gradients_of_a_dictionary_go_by_key():
    def gradients(pack):
        f = bt.custom_gradient(lambda p: (2 * p["w"] + 3 * p["b"], lambda g: pack(2 * g, 3 * g)))
        return autodiff.gradient(f, {"w": 1.0, "b": 1.0})

    assert gradients(lambda w, b: {"b": b, "w": w}) == {"w": 2, "b": 3}
    for pack in (lambda w, b: (w, b), lambda w, b: {"a": w, "b": b}):
        with pytest.raises(ValueError, match="the arguments' structure"):
            gradients(pack)
