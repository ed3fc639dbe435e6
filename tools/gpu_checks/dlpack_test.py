"""Exchanges tensors with PyTorch on the GPU, while the producer's stream is still busy."""

import gc
import unittest

import numpy as np
import support
import torch

import backtape as bt

SIDE = 4096
ROUNDS = 20


def slowly(x, identity):
    """Returns x + ROUNDS, by work that takes far longer to run than to queue."""
    for _ in range(ROUNDS):
        x = x @ identity + 1
    return x


class DLPackTest(unittest.TestCase):
    def streams(self):
        return [torch.cuda.default_stream(), torch.cuda.Stream()]

    def test_pytorch_waits_for_what_it_imports(self):
        identity = bt.constant(np.eye(SIDE, dtype=np.float32))
        for start, stream in enumerate(self.streams()):
            with torch.cuda.stream(stream):
                # A kernel's first launch may wait for the whole device.
                torch.zeros(SIDE, SIDE, device="cuda").aminmax()
                theirs = torch.from_dlpack(slowly(identity * 0 + start, identity))
                self.assertTrue(theirs.is_cuda)
                self.assertEqual([float(end) for end in theirs.aminmax()], [start + ROUNDS] * 2)

    def test_backtape_waits_for_what_it_imports(self):
        for start, stream in enumerate(self.streams()):
            with torch.cuda.stream(stream):
                identity = torch.eye(SIDE, device="cuda")
                ours = bt.from_dlpack(slowly(identity * 0 + start, identity))
                self.assertEqual(ours.device, "GPU:0")
                self.assertTrue(np.all(ours.numpy() == start + ROUNDS))

    def test_a_released_export_is_not_overwritten_under_pytorch(self):
        identity = torch.eye(SIDE, device="cuda")
        torch.cuda.synchronize()
        for stream in self.streams() * 3:
            with torch.cuda.stream(stream):
                theirs = torch.from_dlpack(bt.ones([SIDE, SIDE]))
                total = slowly(identity * 0, identity) + theirs
                del theirs
                bt.zeros([SIDE, SIDE])
                self.assertEqual([float(end) for end in total.aminmax()], [ROUNDS + 1] * 2)

    def test_a_round_trip_shares_memory_and_keeps_it_alive(self):
        original = torch.arange(1000, dtype=torch.float64, device="cuda")
        address = original.data_ptr()
        ours = bt.from_dlpack(original)
        del original
        gc.collect()
        torch.zeros(1000, dtype=torch.float64, device="cuda")
        torch.cuda.synchronize()
        np.testing.assert_array_equal((ours + 1).numpy(), np.arange(1, 1001))
        self.assertEqual(torch.from_dlpack(ours).data_ptr(), address)

    def test_views_that_are_unaligned_or_strided(self):
        base = torch.arange(1001 * 7, dtype=torch.float32, device="cuda")
        for view in (base[1:], base[::3], base.view(1001, 7).T):
            expected = view.cpu().numpy()
            np.testing.assert_array_equal((bt.from_dlpack(view) * 2).numpy(), expected * 2)


if __name__ == "__main__":
    support.main()
