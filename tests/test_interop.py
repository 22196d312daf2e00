"""Other libraries' arrays, an application's own queues and contexts, and memory that is shared."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import moderngl
import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
import torch
from numpy.testing import assert_array_equal
from onnx.parser import parse_model

import opsx
from opsx.backends.cl import discovery
from opsx.runtime.dispatch import Dispatcher
from opsx.runtime.memory import pool
from opsx.runtime.registry import registry

X = np.arange(-17, 18, dtype=np.float32).reshape(5, 7)


def load(device):
    text = '<ir_version: 10, opset_import: ["": 18]> g (float[n, m] x) => (float[n, m] y)'
    return opsx.load(parse_model(text + "{ y = Neg(x) }").SerializeToString(), device=device)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


FOREIGN = {
    "torch": torch.tensor,
    "requires_grad": lambda x: torch.tensor(x, requires_grad=True),
    "strided": lambda x: torch.tensor(x.T.copy()).T,
    "dlpack": OnlyDLPack,
}


@pytest.mark.parametrize("make", FOREIGN.values(), ids=FOREIGN)
def test_another_librarys_array_goes_wherever_numpys_does(make, monkeypatch):
    with opsx.prefer("gles", fallback=False):
        plan, model = opsx.configure(opsx.negative, make(X)), load("gles")
        captured = opsx.jit(lambda x: opsx.subtract(x, make(2 * X)))
        cached = [opsx.negative, plan, opsx.jit(lambda x: -x), captured]
        cached.append(lambda x: -opsx.concat([x, x])[:5])
        for call in cached:
            call(make(X))
        assert_array_equal(opsx.multiply(make(X), [-1]), -X)
        assert_array_equal(opsx.asarray(make(X), "int32"), X.astype("i"), strict=True)
        assert_array_equal(model.run({"x": make(X)})["y"], -X)
        assert "float32[5, 7]" in opsx.explain(model, {"x": make(X)})
        monkeypatch.delattr(Dispatcher, "_first_call")
        for call in cached:
            assert_array_equal(call(make(X)), -X, strict=True)


@pytest.mark.parametrize(
    "bad",
    [torch.ones(2).bfloat16(), torch.ones(2, device="meta"), torch.ones(2).to_sparse()],
    ids=["bfloat16", "elsewhere", "sparse"],
)
def test_a_foreign_array_that_cannot_be_read_is_refused_clearly(bad):
    with pytest.raises(opsx.DTypeError, match="negative: cannot read this Tensor"):
        opsx.negative(bad, device="ref")


def test_a_foreign_array_is_no_out_even_after_a_numpy_one():
    opsx.negative(X, out=np.empty_like(X), device="ref")
    with pytest.raises(opsx.DTypeError, match="out must be a NumPy array"):
        opsx.negative(X, out=torch.empty(5, 7), device="ref")


@pytest.fixture(scope="module")
def queue():
    return cl.CommandQueue(cl.Context([registry().find("cl").queue.device]))


def test_a_pyopencl_array_is_used_and_handed_back_in_place(queue):
    given, target = cl_array.to_device(queue, X), cl_array.zeros(queue, X.shape, X.dtype)
    x = opsx.wrap(given)
    assert x.device is opsx.adopt(queue) is registry().find(x.device.id)
    assert x.device not in opsx.devices()
    given.set(2 * X)
    opsx.negative(x, out=opsx.wrap(target))
    assert_array_equal(target.get(), -2 * X)
    result = load(x.device).run({"x": x})["y"]
    assert opsx.unwrap(result).data == result.buffer
    assert opsx.unwrap(x).data == given.data


def test_memory_that_was_handed_back_is_never_reused(queue):
    x = opsx.wrap(cl_array.to_device(queue, X))
    kept = opsx.unwrap(-x)
    opsx.negative(-x)
    pool(x.device).empty()
    assert_array_equal(kept.get(), -X)


def test_overlapping_parts_of_one_array_may_be_input_and_out(queue):
    start, count = queue.device.mem_base_addr_align // 32, 4096
    expected = np.arange(start + count + 3, dtype=np.float32)
    whole = cl_array.to_device(queue, expected, allocator=cl.tools.MemoryPool(_allocator(queue)))
    opsx.negative(opsx.wrap(whole[:count]), out=opsx.wrap(whole[start : start + count]))
    expected[start : start + count] = -expected[:count]
    assert_array_equal(whole.get(), expected)


def _allocator(queue):
    return cl.tools.ImmediateAllocator(queue)


def test_pyopencl_memory_that_cannot_be_a_tensor_is_refused(queue):
    array, device = cl_array.to_device(queue, X), opsx.adopt(queue)
    flags, elsewhere = cl.mem_flags, registry().find("cl").queue
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    crooked = cl.Buffer(queue.context, flags.USE_HOST_PTR, hostbuf=np.zeros(9, "f")[1:])
    for words, mistake in [
        ("C-contiguous", lambda: opsx.wrap(array.T)),
        ("multiple of", lambda: opsx.wrap(array[1:])),
        ("multiple of", lambda: opsx.wrap(crooked, (8,), "f", device=device)),
        ("but there are 140", lambda: opsx.wrap(array, (6, 7))),
        ("needs a shape", lambda: opsx.wrap(array.data, device=device)),
        ("no queue", lambda: opsx.wrap(X)),
        ("not ndarray", lambda: opsx.wrap(X, device=device)),
        ("another context", lambda: opsx.wrap(cl_array.to_device(elsewhere, X), device=device)),
        ("in-order", lambda: opsx.adopt(cl.CommandQueue(queue.context, properties=unordered))),
        ("CommandQueue", lambda: opsx.adopt(queue.context)),
        ("opsx.wrap", lambda: opsx.negative(array)),
        ("opsx.adopt", lambda: opsx.unwrap(opsx.asarray(X, device="cl"))),
    ]:
        with pytest.raises(opsx.ArgumentError, match=words):
            mistake()


EXACT_LENGTHS = """
import numpy as np, opsx, pyopencl as cl, pyopencl.array as cl_array
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
assert "Oclgrind" in queue.device.name
for dtype in ("float32", "float16", "uint8", "int64"):
    array = np.arange(37).astype(dtype)
    x, out = (opsx.wrap(cl_array.to_device(queue, array)) for _ in range(2))
    assert (opsx.add(x, x, out=out).numpy() == 2 * array).all()
    assert opsx.max(x).item() == 36
"""


def test_no_kernel_reaches_past_a_buffer_that_ends_with_its_tensor(monkeypatch):
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")
    simulator = ["oclgrind", "--build-options", "-cl-opt-disable"]
    command = [*simulator, sys.executable, "-c", EXACT_LENGTHS]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Invalid" not in done.stderr


@pytest.fixture
def gl():
    context = moderngl.create_context(standalone=True, backend="egl", require=450)
    yield context
    context.release()


@pytest.mark.parametrize("modifier", ["", "+gpu"])
def test_a_moderngl_buffer_is_used_and_handed_back_in_place(gl, modifier):
    device = opsx.adopt(gl).id + modifier
    given, target = gl.buffer(X), gl.buffer(reserve=X.nbytes)
    x, out = (opsx.wrap(buffer, X.shape, X.dtype, device=device) for buffer in (given, target))
    given.write(2 * X)
    assert opsx.unwrap(opsx.negative(x, out=out)) is target
    assert target.read() == (-2 * X).tobytes()
    assert_array_equal(x.to_device("gles"), 2 * X)
    assert opsx.unwrap(opsx.sum(x * x)).read(4) == np.sum(4 * X * X).tobytes()
    opsx.flip(x, out=opsx.wrap(given, X.shape, X.dtype, device=device))
    assert_array_equal(x, np.flip(2 * X))


def test_bytes_beside_a_tensor_in_a_moderngl_buffer_are_kept(gl):
    buffer = gl.buffer(bytes(range(8)))
    x = opsx.wrap(buffer, (5,), "uint8")
    opsx.add(x, 10, out=x)
    assert list(buffer.read()) == [10, 11, 12, 13, 14, 5, 6, 7]
    with pytest.raises(opsx.ArgumentError, match="takes 8 bytes"):
        opsx.wrap(gl.buffer(reserve=5), (5,), "uint8")


def test_an_adopted_context_that_is_not_current_is_an_error(gl):
    x = opsx.wrap(gl.buffer(X), X.shape, X.dtype)
    with ThreadPoolExecutor() as threads, pytest.raises(opsx.DeviceError, match="not current"):
        threads.submit(x.numpy).result()
    assert_array_equal(x, X)


@pytest.fixture(scope="module", params=["cl", "integrated"])
def sharing(request, cl_on_cpu):
    """PoCL as it is, and taken for a GPU that reports unified memory."""
    device = cl_on_cpu
    if request.param == "integrated":
        capabilities = device.capabilities
        device = discovery._open(99, "gpu", device.queue.device)
        device.capabilities = capabilities
    return device


def page_aligned(shape):
    spare = np.empty(np.prod(shape) + 1024, np.float32)
    return spare[-spare.ctypes.data % 4096 // 4 :][: np.prod(shape)].reshape(shape)


def test_a_model_copies_no_large_array_where_memory_is_shared(sharing, monkeypatch):
    x, model, kept = page_aligned((128, 256)), load(sharing), []
    monkeypatch.setattr(sharing, "read", None)
    monkeypatch.setattr(sharing, "write", None)
    for number in range(4):
        x[...] = number
        kept.append(model.run({"x": x})["y"][::2])
        model.run({"x": x})["y"][...] = 99
        gc.collect(0)
    assert [np.unique(y).tolist() for y in kept] == [[0], [-1], [-2], [-3]]
