"""Exchanges tensors with another library on the GPU, while the streams of both are still busy."""

import gc
import unittest

import numpy as np
import support

import backtape as bt

peer = support.peer()
SIDE = 48 if support.SIMULATED else 4096
ROUNDS = 20


def filled(value):
    return np.full((SIDE, SIDE), value, np.float32)


def slowly(x):
    """Returns x + ROUNDS. It reads x only after work that takes far longer to run than to queue."""
    identity, total = bt.constant(np.eye(SIDE, dtype=np.float32)), bt.zeros([SIDE, SIDE])
    for _ in range(ROUNDS):
        total = total @ identity + 1
    return total + x


class DLPackTest(unittest.TestCase):
    def assert_filled(self, values, value):
        self.assertEqual((values.min(), values.max()), (value, value))

    def test_the_peer_waits_for_what_it_imports(self):
        for start, stream in enumerate(peer.streams() + peer.streams()):
            with stream:
                theirs = peer.from_dlpack(slowly(start))
                self.assert_filled(peer.to_numpy(theirs), start + ROUNDS)

    def test_backtape_waits_for_what_it_imports(self):
        for start, stream in enumerate(peer.streams() + peer.streams()):
            with stream:
                ours = bt.from_dlpack(peer.copy_slowly(peer.array(filled(start))))
                self.assertEqual(ours.device, "GPU:0")
                self.assert_filled(ours.numpy(), start)

    def test_a_released_export_is_not_overwritten_under_the_peer(self):
        for stream in peer.streams() + peer.streams():
            with stream:
                copy = peer.copy_slowly(peer.from_dlpack(bt.ones([SIDE, SIDE])))
                self.assert_filled(bt.zeros([SIDE, SIDE]).numpy(), 0)
                self.assert_filled(peer.to_numpy(copy), 1)

    def test_a_released_import_is_not_overwritten_under_backtape(self):
        for stream in peer.streams() + peer.streams():
            with stream:
                theirs = peer.array(filled(1))
                total = slowly(bt.from_dlpack(theirs))
                peer.set_to_zero(theirs)
                self.assert_filled(peer.to_numpy(theirs), 0)
                self.assert_filled(total.numpy(), ROUNDS + 1)

    def test_a_round_trip_shares_memory_and_keeps_it_alive(self):
        original = peer.array(np.arange(1000, dtype=np.float32))
        address = original.data_ptr()
        ours = bt.from_dlpack(original)
        del original
        gc.collect()
        peer.to_numpy(peer.array(np.zeros(1000, np.float32)))
        np.testing.assert_array_equal((ours + 1).numpy(), np.arange(1, 1001))
        self.assertEqual(peer.from_dlpack(ours).data_ptr(), address)

    def test_views_that_are_unaligned_or_strided(self):
        values = np.arange(1001 * 7, dtype=np.float32)
        base = peer.array(values)
        for offset, view in [(1, values[1:]), (0, values[::3]), (0, values.reshape(1001, 7).T)]:
            strides = [stride // view.itemsize for stride in view.strides]
            ours = bt.from_dlpack(base.as_strided(view.shape, strides, offset))
            np.testing.assert_array_equal((ours * 2).numpy(), view * 2)


if __name__ == "__main__":
    support.main()
