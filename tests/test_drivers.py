"""The OpenCL and OpenGL ES wrappers, with kernels that are written by hand."""

import ctypes
import json
import mmap
import os
import shutil
import struct
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opsx
from opsx.plugin import Kernel, KernelLimitError, Parameter
from opsx.runtime.registry import registry

SOURCES = {
    "cl": """
__kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void shift(uint first, uint by, uint2 wide, uint unused, __global uint *x, __global uint *y) {
    y[get_global_id(0)] = x[get_global_id(0)] + by + wide.y;
}""",
    "gles": """#version 310 es
layout(local_size_x = 4) in;
uniform highp uvec4 numbers[2];
layout(std430, binding = 0) buffer X { highp uint x[]; };
layout(std430, binding = 1) buffer Y { highp uint y[]; };
void main() {
    y[gl_GlobalInvocationID.x] = x[gl_GlobalInvocationID.x] + numbers[0].y + numbers[0].w;
}""",
}
PARAMETERS = (
    *(
        Parameter(name, "number", 1 + (name == "wide"))
        for name in ("first", "by", "wide", "unused")
    ),
    *(Parameter(name, "buffer") for name in "xy"),
)
NUMBERS = np.arange(8, dtype=np.uint32)
both = pytest.mark.parametrize("backend", SOURCES)


def shifter(backend, fixed=100, groups=2):
    """Return a function that adds `fixed` and a given number to eight others, on the device."""
    device = registry().find(backend)
    kernel = Kernel("shift", SOURCES[backend], 4, PARAMETERS)
    arguments = [bytes(4), 0, struct.pack("=II", 0, fixed), bytes(4), 1, 2]
    with device.lock:
        launch = device.prepare(device.build([kernel])[0], kernel, groups, arguments)

    def shift(by):
        x, y = (opsx.asarray(NUMBERS, device=device) for _ in range(2))
        with device.lock:
            launch([struct.pack("=I", by), x.buffer, y.buffer])
        return y.numpy().tolist()

    return shift


def shifts_rightly(backend):
    return shifter(backend)(5) == (NUMBERS + 105).tolist()


def in_new_process(code, prefix=(), **environment):
    """Return the output of `code`, which may use this module's names."""
    script = f"import runpy; globals().update(runpy.run_path({__file__!r}))\n{code}"
    done = subprocess.run(
        [*prefix, sys.executable, "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def reasons_and_devices(before="", **environment):
    code = f"""{before}
assert opsx.add(np.ones(1), np.ones(1)) == 2
reasons = {{problem.name: problem.reason for problem in opsx.unavailable()}}
print(json.dumps([reasons, [*map(str, opsx.devices())]]))"""
    return json.loads(in_new_process(code, **environment))


@both
def test_launches_keep_their_own_numbers_and_see_new_ones(backend):
    first, second = shifter(backend, 100), shifter(backend, 200)
    for shift, by, total in [(first, 1, 101), (second, 1, 201), (first, 2, 102), (first, 2, 102)]:
        assert shift(by) == (NUMBERS + total).tolist()


@both
def test_any_thread_can_use_a_device(backend):
    shift = shifter(backend, 0)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shift, range(64))) == [(NUMBERS + by).tolist() for by in range(64)]


@both
def test_a_kernel_that_does_not_compile_raises_with_the_log(backend):
    device = registry().find(backend)
    kernel = Kernel("shift", SOURCES[backend].replace("+ ", "+ nonsense + "), 4, PARAMETERS)
    with pytest.raises(opsx.DeviceError, match="nonsense"), device.lock:
        device.build([kernel])
    assert shifts_rightly(backend)


@both
def test_an_impossible_buffer_is_out_of_memory(backend):
    device = registry().find(backend)
    with pytest.raises(opsx.OutOfMemoryError), device.lock:
        device.allocate(2**56)


def test_too_many_threads_for_a_cl_kernel_ask_for_smaller_groups():
    device = registry().find("cl")
    kernel = Kernel("shift", SOURCES["cl"], 2 * device.capabilities.max_threads, PARAMETERS)
    with pytest.raises(KernelLimitError), device.lock:
        device.build([kernel])


def test_gl_errors_are_raised():
    device = registry().find("gles")
    with pytest.raises(opsx.DeviceError, match="GL_INVALID_VALUE"):
        shifter("gles", groups=-1)(0)
    x = opsx.asarray(NUMBERS, device=device)
    for copy in (device.read, device.write):
        with pytest.raises(opsx.DeviceError), device.lock:
            copy(x.buffer, np.zeros(4096, np.uint8))
    assert shifts_rightly("gles")


def test_a_shader_dropped_on_another_thread_is_freed_later():
    from opsx.backends.gles import egl

    device, exists = registry().find("gles"), egl.function("glIsProgram", "ii")
    with device.lock:
        programs = device.build([Kernel("shift", SOURCES["gles"], 4, PARAMETERS)])
        name = programs[0].glo
    thread = threading.Thread(target=programs.clear)
    thread.start()
    thread.join()
    with device.lock:
        assert exists(name) & 0xFF
        device.release(device.allocate(256))
        device.build([])
        assert not exists(name) & 0xFF


def test_missing_libraries_leave_ref_and_say_what_to_install():
    reasons, devices = reasons_and_devices("sys.modules.update(pyopencl=None, moderngl=None)")
    assert devices[-1] == "ref:0"
    assert "pip install pyopencl" in reasons["cl"]
    assert "pip install moderngl" in reasons["gles"]


def test_missing_drivers_leave_ref_and_say_what_to_install(tmp_path):
    nowhere = dict.fromkeys(["OCL_ICD_VENDORS", "__EGL_VENDOR_LIBRARY_FILENAMES"], str(tmp_path))
    reasons, devices = reasons_and_devices(**nowhere)
    assert devices[-1] == "ref:0"
    assert "pocl-opencl-icd" in reasons["cl"]
    assert "libegl-mesa0" in reasons["gles"]


def test_devices_that_cannot_compile_are_unavailable():
    reasons, _ = reasons_and_devices(
        PYOPENCL_BUILD_OPTIONS="-Dbyte=1nonsense", MESA_GLES_VERSION_OVERRIDE="3.0"
    )
    assert "nonsense" in reasons["cl"]
    assert "no OpenGL ES 3.1" in reasons["gles"]


def test_a_driver_that_is_listed_twice_gives_its_devices_once(tmp_path):
    for icd in Path("/etc/OpenCL/vendors").glob("*.icd"):
        for copy in "ab":
            shutil.copy(icd, tmp_path / f"{copy}{icd.name}")
    code = "registry().find('cl'); print(len(registry().opened()))"
    expected = sum(device.backend == "cl" for device in opsx.devices())
    assert int(in_new_process(code, OCL_ICD_VENDORS=str(tmp_path))) == expected


def test_gles_runs_where_desktop_gl_has_no_compute_shaders():
    like_a_pi = {"MESA_GL_VERSION_OVERRIDE": "3.1", "MESA_GLES_VERSION_OVERRIDE": "3.1"}
    assert in_new_process("print(shifts_rightly('gles'))", **like_a_pi) == "True"


def host_keeps_its_context(library, current, **options):
    import moderngl

    host = moderngl.create_context(standalone=True, **options)
    buffer, get_current = host.buffer(b"host"), getattr(ctypes.CDLL(library), current)
    get_current.restype = ctypes.c_void_p
    before = get_current()
    assert before
    assert shifts_rightly("gles")
    with pytest.raises(opsx.DeviceError):
        shifter("gles", groups=-1)(0)
    assert get_current() == before
    assert moderngl.get_context() is host
    assert (buffer.read(), host.error) == (b"host", "GL_NO_ERROR")


def test_an_application_keeps_its_egl_context():
    in_new_process(
        "host_keeps_its_context('libEGL.so.1', 'eglGetCurrentContext', backend='egl', "
        "libgl='libGL.so.1', libegl='libEGL.so.1')"
    )


@pytest.mark.skipif(not shutil.which("xvfb-run") and "CI" not in os.environ, reason="needs Xvfb")
def test_an_application_keeps_its_glx_context():
    in_new_process(
        "host_keeps_its_context('libGL.so.1', 'glXGetCurrentContext', libgl='libGL.so.1', "
        "libx11='libX11.so.6')",
        prefix=["xvfb-run", "--auto-servernum"],
    )


def test_a_forked_child_is_told_to_spawn_and_its_parent_goes_on():
    code = """
import signal
shifts = [shifter(backend) for backend in SOURCES]
if os.fork() == 0:
    signal.alarm(60)
    for shift in shifts:
        with pytest.raises(opsx.DeviceError, match="spawn"):
            shift(0)
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), [shift(0)[0] for shift in shifts])"""
    assert in_new_process(code) == "7 [100, 100]"


def array_at(offset, count, dtype=np.float32):
    """Return an array of noise that starts `offset` bytes into a page."""
    array = np.frombuffer(
        mmap.mmap(-1, offset + count * np.dtype(dtype).itemsize), dtype, count, offset
    )
    array[:] = np.random.default_rng(offset).integers(0, 100, count)
    return array


@pytest.mark.parametrize("device", ["cl", "cl+gpu"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.int64])
def test_numpy_inputs_are_right_at_any_alignment(device, dtype):
    for offset in (0, 8, 16, 48):
        for count in (2**16, 2**16 - 2, 2**16 + 1):
            x = array_at(offset, count, dtype)
            np.testing.assert_array_equal(opsx.add(x, x, device=device), x + x)


def test_a_call_has_finished_with_a_numpy_input_when_it_returns():
    zeros = opsx.asarray(np.zeros(2**22, np.float32), device="cl")
    x = array_at(16, 2**22)
    for _ in range(3):
        last = x[-1]
        y = opsx.add(zeros, x)
        x[-1] += 1
        assert y.numpy()[-1] == last
    memory = weakref.ref(x)
    del x
    assert memory() is None


def test_a_numpy_result_keeps_its_memory_from_later_calls():
    x = array_at(0, 2**16)
    part = opsx.add(x, x, device="cl")[5:]
    for _ in range(3):
        opsx.add(x, part[0] + x, device="cl").fill(-1)
    np.testing.assert_array_equal(part, (x + x)[5:])


@pytest.mark.parametrize("count", [2**16, 2**16 - 3])
def test_a_tensor_over_numpy_memory_writes_only_what_it_may(count):
    whole, ones = array_at(0, 2**16 + 64), np.ones(count, np.float32)
    before = whole.copy()
    locked = whole[:count]
    locked.flags.writeable = False
    for array, kept in [(locked, slice(None)), (whole[:count], slice(count, None))]:
        out = opsx.asarray(array, device="cl", copy=False)
        opsx.add(opsx.asarray(ones, device="cl"), ones, out=out)
        assert (out.numpy() == 2).all()
        np.testing.assert_array_equal(whole[kept], before[kept])
