"""The losses of `nn`, against NumPy and against their definitions."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt
from backtape.autodiff import gradient, hessian, jvp, value_and_gradient

Invalid = bt.errors.InvalidArgumentError

LOGITS = np.random.default_rng(0).normal(size=(2, 3, 4))
DIRECTION = np.random.default_rng(1).normal(size=(2, 3, 4))
CLASSES = np.array([[3, -100, 0], [-100, 1, 1]])
WEIGHTS = np.array([0.5, 2.0, 1.0, 3.0])


def log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=-1, keepdims=True)


def hessian_product(f, x, direction):
    return jvp(lambda point: gradient(f, point), x, direction)[1]


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_cross_entropy_of_indices(smoothing):
    counts = CLASSES != -100
    one_hot = CLASSES[..., None] == np.arange(4)
    targets = ((1 - smoothing) * one_hot + smoothing / 4) * WEIGHTS * counts[..., None]
    each = -(targets * log_softmax(LOGITS)).sum(-1)
    expected = {"none": each, "sum": each.sum(), "mean": each.sum() / (one_hot * WEIGHTS).sum()}
    for reduction, value in expected.items():
        loss = bt.nn.cross_entropy(
            CLASSES, LOGITS, class_weights=WEIGHTS, label_smoothing=smoothing, reduction=reduction
        )
        assert_allclose(loss, value)


def test_cross_entropy_of_probabilities_divides_by_the_examples():
    labels = np.exp(log_softmax(DIRECTION))
    expected = -((0.9 * labels + 0.025) * WEIGHTS * log_softmax(LOGITS)).sum(-1).mean()
    loss = bt.nn.cross_entropy(labels, LOGITS, class_weights=WEIGHTS, label_smoothing=0.1)
    assert_allclose(loss, expected)


def test_cross_entropy_takes_lists_and_single_examples():
    expected = -log_softmax(LOGITS[0, 0])[2]
    assert_allclose(bt.nn.cross_entropy(2, LOGITS[0, 0]), expected)
    assert_allclose(bt.nn.cross_entropy([0, 0, 1, 0], LOGITS[0, 0]), expected)
    assert float(bt.nn.cross_entropy([], np.zeros((0, 4)))) == 0


@pytest.mark.parametrize("junk", [np.nan, -np.inf, np.inf])
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_ignored_logits_reach_no_derivative(junk, smoothing):
    def results(logits, direction):
        def loss(x, weights=WEIGHTS):
            return bt.nn.cross_entropy(CLASSES, x, class_weights=weights, label_smoothing=smoothing)

        return [
            *value_and_gradient(loss, logits),
            jvp(loss, logits, direction)[1],
            hessian_product(loss, logits, direction),
            gradient(lambda weights: loss(logits, weights), WEIGHTS),
        ]

    ignored = (CLASSES == -100)[..., None]
    spoiled = results(np.where(ignored, junk, LOGITS), np.where(ignored, junk, DIRECTION))
    for result, clean in zip(spoiled, results(LOGITS, DIRECTION), strict=True):
        assert np.isfinite(clean.numpy()).all()
        assert_array_equal(result, clean)
    assert_array_equal(spoiled[1].numpy()[CLASSES == -100], 0)


def test_a_batch_that_is_all_ignored_gives_zeros():
    labels = np.full((2, 3), 1)
    loss, slope = value_and_gradient(
        lambda x: bt.nn.cross_entropy(labels, x, ignore_index=1), LOGITS
    )
    assert float(loss) == 0
    assert_array_equal(slope, 0)


def test_a_masked_class_leaves_the_gradient_of_the_weights_finite():
    logits = np.array([[0.0, -np.inf, 0.0]])
    for labels in ([0], [[1, 0, 0]]):
        slope = gradient(
            lambda w, y=labels: bt.nn.cross_entropy(y, logits, class_weights=w, reduction="sum"),
            WEIGHTS[:3],
        )
        assert_allclose(slope, [math.log(2), 0, 0])


def test_a_confident_cross_entropy_keeps_its_digits():
    logits = np.float32([[30, 0]])
    loss, slope = value_and_gradient(
        lambda x: bt.nn.cross_entropy([0], x, class_weights=[2, 1], reduction="sum"), logits
    )
    tail = 2 * math.exp(-30)
    assert_allclose(loss, tail, rtol=1e-6)
    assert_allclose(slope, [[-tail, tail]], rtol=1e-6)


def test_cross_entropy_refuses_bad_arguments():
    with pytest.raises(Invalid, match=r"`labels` holds -100 at \[., .\], which is neither"):
        bt.nn.cross_entropy(CLASSES, LOGITS, ignore_index=-1).numpy()
    with pytest.raises(Invalid, match="`reduction`"):
        bt.nn.cross_entropy(CLASSES, LOGITS, reduction="average")
    with pytest.raises(Invalid, match="holds probabilities"):
        bt.nn.cross_entropy(CLASSES.astype(np.float64), LOGITS)
    with pytest.raises(Invalid, match="one axis fewer"):
        bt.nn.cross_entropy(CLASSES[..., None], LOGITS)
    with pytest.raises(Invalid, match="`logits` is int"):
        bt.nn.cross_entropy(bt.constant(LOGITS), bt.constant(CLASSES))


def test_sigmoid_cross_entropy():
    labels = np.exp(log_softmax(DIRECTION))
    positive, negative = labels * np.logaddexp(0, -LOGITS), (1 - labels) * np.logaddexp(0, LOGITS)
    assert_allclose(bt.nn.sigmoid_cross_entropy_with_logits(labels, LOGITS), positive + negative)
    for weight in (0.1, WEIGHTS, list(WEIGHTS)):
        loss = bt.nn.weighted_cross_entropy_with_logits(labels, LOGITS, weight)
        assert_allclose(loss, weight * positive + negative, rtol=1e-14)
    with pytest.raises(
        Invalid, match=r"`labels` has shape \(2, 1\), but `logits` has shape \(2,\)"
    ):
        bt.nn.sigmoid_cross_entropy_with_logits([[0], [1]], [0.5, 0.5])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sigmoid_cross_entropy_in_the_tails_and_at_zero(dtype):
    def loss(x):
        return bt.nn.sigmoid_cross_entropy_with_logits([1, 0, 0, 1, 1], x)

    logits = np.array([60, -60, 1e30, 0, np.inf], dtype)
    tail, rtol = math.exp(-60), 4 * np.finfo(dtype).eps
    assert_allclose(loss(logits), [tail, tail, 1e30, math.log(2), 0], rtol=rtol)
    assert_allclose(gradient(loss, logits), [-tail, tail, 1, -0.5, 0], rtol=rtol)
    assert_allclose(hessian(loss, logits), np.diag([tail, tail, 0, 0.25, 0]), rtol=rtol)


def test_a_weight_of_zero_hides_an_infinite_logit_from_the_labels_gradient():
    def loss(labels):
        return bt.nn.weighted_cross_entropy_with_logits(labels, [-np.inf], 0.0)

    assert_array_equal(gradient(loss, [0.5]), [0])


def test_huber():
    def loss(x):
        return bt.nn.huber_loss([1, 1, 1, 1], x, delta=2)

    predictions = np.array([1.0, 2.0, -4.0, 1e200])
    assert_allclose(loss(predictions), [0, 0.5, 8, 2e200])
    assert_array_equal(gradient(loss, predictions), [0, 1, -2, 2])
    assert_array_equal(hessian(loss, predictions), np.diag([1, 1, 0, 0]))
    assert_array_equal(bt.nn.huber_loss([0], [3.0]), [2.5])
    with pytest.raises(Invalid, match="`delta` is 0, but must be positive"):
        bt.nn.huber_loss([0], [3.0], delta=0)
    with pytest.raises(Invalid, match="`predictions` has shape"):
        bt.nn.huber_loss([[0], [1]], [0.5, 0.5])


def ctc_by_enumeration(label, logits, blank):
    """Adds up every string of classes that spells `label`."""
    frames, classes = logits.shape
    p = np.exp(log_softmax(logits))
    total = sum(
        p[range(frames), path].prod()
        for path in itertools.product(range(classes), repeat=frames)
        if [c for c, _ in itertools.groupby(path) if c != blank] == label
    )
    return -math.log(total) if total else math.inf


@pytest.mark.parametrize("blank", [None, 1, -1])
def test_ctc_is_the_sum_over_alignments(blank):
    a, b = sorted({0, 1, 2} - {(blank or 0) % 3})
    labels = [[], [a], [a, a], [a, b, a], [b, b, b], [a, a, b], [a, b, a, b, a], [a, b], []]
    frames = [5, 1, 3, 5, 5, 3, 5, 1, 0]
    logits = np.random.default_rng(2).normal(size=(len(labels), 5, 3))
    expected = [
        ctc_by_enumeration(label, x[:length], (blank or 0) % 3)
        for label, x, length in zip(labels, logits, frames, strict=True)
    ]
    assert np.isinf(expected).sum() == 2
    padded = [label + [-1] * (5 - len(label)) for label in labels]
    lengths = list(map(len, labels))
    assert_allclose(bt.nn.ctc_loss(padded, logits, lengths, frames, False, blank), expected)
    time_major = logits.swapaxes(0, 1)
    assert_allclose(
        bt.nn.ctc_loss(padded, time_major, lengths, frames, blank_index=blank), expected
    )


def test_ctc_of_a_batch_without_labels():
    loss = bt.nn.ctc_loss([[], [], []], LOGITS, [0, 0, 0], [2, 2, 2])
    assert_allclose(loss, -log_softmax(LOGITS)[..., 0].sum(0))


def test_ctc_padding_and_impossible_sequences_reach_no_derivative():
    def loss(x):
        return bt.nn.ctc_loss([[1, 2], [3, 3], [2, 9]], x, [2, 2, 1], [2, 2, 1])

    logits, direction = LOGITS.copy(), DIRECTION.copy()
    logits[1, 2] = direction[1, 2] = np.nan
    assert_array_equal(np.isinf(loss(logits).numpy()), [False, True, False])
    for derivative in (gradient(loss, logits), hessian_product(loss, logits, direction)):
        is_zero = (derivative.numpy() == 0).all(-1)
        assert_array_equal(is_zero, [[False, True, False], [False, True, True]])
        assert np.isfinite(derivative.numpy()).all()
    assert_array_equal(jvp(loss, logits, direction)[1], jvp(loss, LOGITS, DIRECTION)[1])


def test_ctc_passes_on_nan_in_a_frame_that_counts():
    logits = LOGITS.copy()
    logits[0, 1, 3] = np.nan
    loss = bt.nn.ctc_loss([[1], [1], [1]], logits, [1, 1, 1], [2, 2, 2])
    assert_array_equal(np.isnan(loss.numpy()), [False, True, False])


def test_ctc_is_stable_for_long_sequences():
    # With even odds, all C(frames + labels, 2 * labels) alignments are equally likely.
    frames, labels = 3000, [[1, 2, 3] * 5]
    expected = frames * math.log(4) - math.log(math.comb(frames + 15, 30))
    results = [
        value_and_gradient(
            lambda x: bt.nn.ctc_loss(labels, x, [15], [frames]), np.zeros((frames, 1, 4), dtype)
        )
        for dtype in (np.float32, np.float64)
    ]
    (single_loss, single_slope), (loss, slope) = results
    assert_allclose(loss, [expected], rtol=1e-12)
    assert_allclose(single_loss, [expected], rtol=1e-6)
    assert_allclose(slope.numpy().sum(-1), 0, atol=1e-12)
    assert_allclose(single_slope, slope, atol=1e-5)


def fifth_cumulant(values, weights):
    deviations = values - np.average(values, weights=weights)
    second, third, fifth = (np.average(deviations**k, weights=weights) for k in (2, 3, 5))
    return fifth - 10 * third * second


def test_ctc_has_five_derivatives_and_refuses_the_sixth():
    logits, direction = LOGITS[0], DIRECTION[0]

    def derivative(order):
        if order == 0:
            return lambda x: bt.nn.ctc_loss([[1, 2]], x[:, None], [2], [3])
        return lambda x: bt.reduce_sum(gradient(derivative(order - 1), x) * direction)

    # Along a direction, the derivatives of the log of a sum of exponentials are cumulants.
    paths = np.array([[0, 1, 2], [1, 0, 2], [1, 2, 0], [1, 1, 2], [1, 2, 2]])
    steps, scores = (x[range(3), paths].sum(-1) for x in (direction, logits))
    of_frames = sum(map(fifth_cumulant, direction, np.exp(logits)))
    expected = of_frames - fifth_cumulant(steps, np.exp(scores))
    assert_allclose(derivative(5)(bt.constant(logits)), expected, rtol=1e-11)
    with pytest.raises(Invalid, match="no derivatives beyond order 5"):
        derivative(6)(bt.constant(logits))


def test_ctc_in_forward_mode_twice():
    def loss(x):
        return bt.reduce_sum(bt.nn.ctc_loss([[1], [3], [2]], x, [1, 1, 0], [2, 2, 1]))

    twice = jvp(lambda x: jvp(loss, x, DIRECTION)[1], LOGITS, DIRECTION)[1]
    matrix = hessian(loss, LOGITS).numpy().reshape(24, 24)
    assert_allclose(twice, DIRECTION.ravel() @ matrix @ DIRECTION.ravel())


def test_a_trace_reads_new_labels_and_lengths():
    def step(logits, labels, length):
        def loss(x):
            ctc = bt.nn.ctc_loss(labels, x, length, [3, 3], logits_time_major=False)
            return bt.reduce_sum(ctc) + bt.nn.cross_entropy(labels, x, ignore_index=1)

        return value_and_gradient(loss, logits)

    traced = bt.function(step)
    for labels, length in (([[1, 2, 3], [2, 1, 1]], [3, 1]), ([[3, 1, 1], [3, 3, 2]], [0, 2])):
        arguments = [bt.constant(value) for value in (LOGITS, labels, length)]
        for result, expected in zip(traced(*arguments), step(*arguments), strict=True):
            assert_allclose(result, expected)
