"""Whose memory a tensor is, and what happens to it."""

import gc

import numpy as np
import pytest

import opsx


def test_a_buffer_is_still_usable_after_its_tensor_dies_in_a_reference_cycle(any_backend):
    x = np.arange(77, dtype=np.float32)
    for _ in range(3):
        cycle = [opsx.asarray(x, device=any_backend)]
        np.testing.assert_array_equal(cycle[0], x)
        cycle.append(cycle)
        del cycle
        gc.collect()


def aligned(count):
    """Return 0, 1, 2 and so on in memory that any device which shares memory will share."""
    spare = np.empty(count + 1024, np.float32)
    array = spare[-spare.ctypes.data % 4096 // 4 :][:count]
    array[:] = np.arange(count)
    return array


@pytest.mark.parametrize("as_tensor", [True, False])
def test_out_may_overlap_an_input_through_shared_memory(as_tensor, any_backend):
    memory, shift = aligned(2**19), 1024
    x, expected = memory[:-shift], memory[:-shift] + 1
    out = opsx.asarray(memory[shift:], device=any_backend, copy=False)
    one = opsx.asarray([1.0], device=any_backend)
    opsx.add(opsx.asarray(x, device=any_backend, copy=False) if as_tensor else x, one, out=out)
    np.testing.assert_array_equal(out, expected)


def test_a_read_only_out_is_refused_before_another_is_written(any_backend):
    x = np.ones(8, np.float32)
    y, mask = np.empty_like(x), np.empty(8, bool)
    opsx.dropout(x, 0.0, return_mask=True, out=(y, mask))
    mask.flags.writeable = False
    with pytest.raises(opsx.ArgumentError, match="read-only"):
        opsx.dropout(x, 1.0, return_mask=True, out=(y, mask))
    np.testing.assert_array_equal(y, x)


def test_a_tensor_refuses_an_array_that_is_not_like_it(any_backend):
    tensor = opsx.asarray(np.ones((2, 3), np.float32))
    frozen = np.broadcast_to(np.float32(0), (2, 3))
    for array in (np.zeros(100, np.float32), np.zeros((2, 3), np.float64), frozen):
        with pytest.raises(opsx.ArgumentError, match="cannot read"):
            tensor.read_into(array)
    with pytest.raises(opsx.ArgumentError, match="broadcast"):
        tensor.write(np.zeros(5))
