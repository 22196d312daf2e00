"""What happens to a tensor's buffer when the tensor dies."""

import gc

import numpy as np

import opsx


def test_a_buffer_is_still_usable_after_its_tensor_dies_in_a_reference_cycle(any_backend):
    x = np.arange(77, dtype=np.float32)
    for _ in range(3):
        cycle = [opsx.asarray(x, device=any_backend)]
        np.testing.assert_array_equal(cycle[0], x)
        cycle.append(cycle)
        del cycle
        gc.collect()
