"""Group, instance and RMS normalisation, against PyTorch's."""

import numpy as np
from samples import InexpressibleError, channels_first, compare

import backtape as bt


def test_group_norm():
    def ours(x, num_groups, weight=None, bias=None, eps=1e-5):
        if eps < 0:
            raise InexpressibleError("a negative epsilon is refused")
        return channels_first(lambda x: bt.nn.group_norm(x, num_groups, weight, bias, eps), x)

    compare("nn.functional.group_norm", ours, inexpressible=4)


def test_instance_norm():
    def ours(
        x,
        running_mean=None,
        running_var=None,
        weight=None,
        bias=None,
        use_input_stats=True,
        momentum=0.1,
        eps=1e-5,
    ):
        def normalize(x):
            if use_input_stats:
                return bt.nn.group_norm(x, x.shape[-1], weight, bias, eps)
            scale = bt.ones_like(running_mean) if weight is None else weight
            offset = bt.zeros_like(running_mean) if bias is None else bias
            return bt.nn.batch_norm_inference(x, scale, offset, running_mean, running_var, eps)

        return channels_first(normalize, x)

    compare("nn.functional.instance_norm", ours)


def test_rms_norm():
    def ours(x, normalized_shape, weight=None, eps=None):
        if eps is not None and eps < 0:
            raise InexpressibleError("a negative epsilon is refused")
        scale = bt.ones(normalized_shape, x.dtype) if weight is None else weight
        return bt.nn.rms_norm(x, scale, float(np.finfo(x.dtype.dtype).eps) if eps is None else eps)

    compare("nn.functional.rms_norm", ours, inexpressible=1)
