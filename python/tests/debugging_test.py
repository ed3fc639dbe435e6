import numpy as np
import pytest

import backtape as bt


def test_memory_info_follows_tensors():
    bt.config.reset_memory_stats()
    before = bt.config.get_memory_info()["current"]
    kept = bt.constant(np.zeros(100))
    bt.constant(np.zeros(10**5))
    info = bt.config.get_memory_info(kept.device)
    assert info == {"current": before + 800, "peak": before + 800_800}
    bt.config.reset_memory_stats(kept.device)
    assert bt.config.get_memory_info()["peak"] == before + 800
    with pytest.raises(bt.errors.NotFoundError, match="TPU:0"):
        bt.config.get_memory_info("TPU:0")
