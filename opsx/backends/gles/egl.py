"""Windowless OpenGL ES contexts, from EGL.

moderngl's own contexts are desktop GL, which has no compute shaders on a Raspberry Pi or Panfrost.
"""

import ctypes
import functools
import threading
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_void_p
from types import SimpleNamespace
from typing import Any

from opsx.backends.gles.fence import Fence
from opsx.plugin import DeviceError, disable_in_forks

_NONE, _VENDOR, _EXTENSIONS, _DRAW, _READ = 0x3038, 0x3053, 0x3055, 0x3059, 0x305A
_PLATFORM_DEVICE, _PLATFORM_SURFACELESS, _OPENGL_ES_API = 0x313F, 0x31DD, 0x30A0
_CONFIG = {0x3040: 0x40, 0x3033: 0x1}  # RENDERABLE_TYPE: OPENGL_ES3, SURFACE_TYPE: PBUFFER
_VERSION = {0x3098: 3, 0x30FB: 1}  # CONTEXT_MAJOR_VERSION, CONTEXT_MINOR_VERSION
_REPORT_RESETS = {0x3138: 0x31BF}  # RESET_NOTIFICATION_STRATEGY_EXT: LOSE_CONTEXT_ON_RESET_EXT
_QUICK_RELEASE = {0x2097: 0}  # CONTEXT_RELEASE_BEHAVIOR_KHR: NONE
_SLOW_TO_RELEASE = b"NVIDIA"
"""The vendor whose ordinary release of a context waits for the GPU."""

# A result type and the arguments' types: p is a pointer or handle, i an integer, s a string.
_TYPES = {"p": c_void_p, "i": c_int, "q": ctypes.c_uint64, "s": c_char_p}
_EGL = {
    "BindAPI": "ii",
    "ChooseConfig": "ipppip",
    "CreateContext": "ppppp",
    "GetCurrentContext": "p",
    "GetCurrentDisplay": "p",
    "GetCurrentSurface": "pi",
    "GetDisplay": "pp",
    "GetError": "i",
    "GetProcAddress": "ps",
    "Initialize": "ippp",
    "MakeCurrent": "ipppp",
    "QueryAPI": "i",
    "QueryString": "spi",
}
_GLX = {
    "GetCurrentContext": "p",
    "GetCurrentDisplay": "p",
    "GetCurrentDrawable": "p",
    "GetCurrentReadDrawable": "p",
    "MakeContextCurrent": "ipppp",
}


def _prototype(signature: str) -> Any:
    return ctypes.CFUNCTYPE(*(_TYPES[code] for code in signature))


def _load(file: str, prefix: str, signatures: dict[str, str]) -> Any:
    library = ctypes.CDLL(file)
    return SimpleNamespace(
        **{name: _prototype(types)((prefix + name, library)) for name, types in signatures.items()}
    )


@functools.cache
def _egl() -> Any:
    try:
        return _load("libEGL.so.1", "egl", _EGL)
    except OSError as error:
        raise DeviceError(f"EGL does not load ({error}).") from None


@functools.cache
def _glx() -> Any:
    for file in ("libGLX.so.0", "libGL.so.1"):
        try:
            return _load(file, "glX", _GLX)
        except (OSError, AttributeError):
            continue
    return None


def function(name: str, signature: str) -> Any:
    """Return a function of EGL or OpenGL ES. It lets other Python threads run meanwhile."""
    return _prototype(signature)(_egl().GetProcAddress(name.encode()))


def current_context() -> int | None:
    """Return the handle of this thread's EGL or GLX context, if it has one."""
    handle: int | None = _egl().GetCurrentContext() or (_glx() and _glx().GetCurrentContext())
    return handle


def displays() -> list[int]:
    """Return a display for each device, or else the one that needs no window system."""
    extensions = (_egl().QueryString(None, _EXTENSIONS) or b"").split()
    places: list[tuple[int, int | None]] = []
    if b"EGL_EXT_platform_device" in extensions:
        devices, count = (c_void_p * 64)(), c_int()
        function("eglQueryDevicesEXT", "iipp")(len(devices), devices, byref(count))
        places = [(_PLATFORM_DEVICE, device) for device in devices[: count.value]]
    if not places and b"EGL_MESA_platform_surfaceless" in extensions:
        places = [(_PLATFORM_SURFACELESS, None)]
    found = [function("eglGetPlatformDisplayEXT", "pipp")(*place, None) for place in places]
    return [display for display in found or [_egl().GetDisplay(None)] if display]


def _attributes(pairs: dict[int, int]) -> Any:
    flat = [*(word for pair in pairs.items() for word in pair), _NONE]
    return (c_int * len(flat))(*flat)


def _failure(what: str) -> DeviceError:
    return DeviceError(f"{what} (EGL error {_egl().GetError():#x}).")


def _create_context(display: int, quick: bool) -> int:
    egl, config, count = _egl(), c_void_p(), c_int()
    egl.ChooseConfig(display, _attributes(_CONFIG), byref(config), 1, byref(count))
    api = egl.QueryAPI()
    egl.BindAPI(_OPENGL_ES_API)
    try:
        for extras in (*[_REPORT_RESETS | _QUICK_RELEASE] * quick, _REPORT_RESETS, {}):
            context: int = egl.CreateContext(display, config, None, _attributes(_VERSION | extras))
            if context:
                break
        else:
            raise _failure("an EGL device has no OpenGL ES 3.1")
    finally:
        egl.BindAPI(api)
    return context


class Context:
    """An ES 3.1 context, and a re-entrant lock whose holder has that context current.

    A GL call on any other thread silently does nothing. On leaving, the thread gets back the EGL
    or GLX context that it came with.

    NVIDIA's is released without waiting. Its driver then keeps no order between the work of two
    threads, even across glFinish, so each holder leaves a fence that another thread waits for.
    """

    def __init__(self, display: int) -> None:
        self._egl, self._glx = _egl(), _glx()
        self._make_current = functools.partial(self._egl.MakeCurrent, display, None, None)
        if not self._egl.Initialize(display, None, None):
            raise _failure("an EGL device does not start")
        quick = _SLOW_TO_RELEASE in (self._egl.QueryString(display, _VENDOR) or b"")
        self._handle = _create_context(display, quick)
        self._fence = Fence(function) if quick else None
        self._last_thread = threading.local()
        """Only the last holder finds an attribute in it. A thread's id may be a dead one's."""
        self._lock: Any = threading.RLock()
        self._let_go = functools.partial(self._make_current, None)
        self._holds: list[list[Callable[[], Any]]] = []
        """For each `with` that is open, the calls that undo it, last first."""
        disable_in_forks(self)

    def __enter__(self) -> None:
        # Ctrl-C can strike after any call, so each change is recorded before it is made.
        hold: list[Callable[[], Any]] = []
        try:
            self._lock.acquire()
            self._holds.append(hold)
            if (current := self._egl.GetCurrentContext()) != self._handle:
                if current or (self._glx and self._glx.GetCurrentContext()):
                    self._set_host_aside(current, hold)
                # Left current here, the context could never move to another thread.
                hold.append(self._let_go)
                if not self._make_current(self._handle):
                    raise _failure("the OpenGL ES context is lost")
                if self._fence:
                    if not hasattr(self._last_thread, "held"):
                        self._take_over(self._fence)
                    hold.append(self._fence.set)
        except BaseException:
            if self._lock._is_owned():
                if not any(other is hold for other in self._holds):
                    self._holds.append(hold)
                self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        hold = self._holds[-1]
        del self._holds[-1]
        try:
            while hold:
                hold[-1]()
                del hold[-1]
        finally:
            try:
                while hold:  # Ctrl-C has struck. Each call is safe to repeat.
                    hold.pop()()
            finally:
                self._lock.release()

    def _take_over(self, fence: Fence) -> None:
        fence.wait()
        self._last_thread = threading.local()
        self._last_thread.held = True

    def _set_host_aside(self, context: int | None, undo: list[Callable[[], Any]]) -> None:
        """Add to `undo` the call that brings back this thread's EGL or GLX context."""
        egl, glx = self._egl, self._glx
        if context:
            surfaces = egl.GetCurrentSurface(_DRAW), egl.GetCurrentSurface(_READ)
            display = egl.GetCurrentDisplay()
            undo.append(functools.partial(egl.MakeCurrent, display, *surfaces, context))
        else:
            context = glx.GetCurrentContext()
            make_current = functools.partial(glx.MakeContextCurrent, glx.GetCurrentDisplay())
            drawables = glx.GetCurrentDrawable(), glx.GetCurrentReadDrawable()
            undo.append(functools.partial(make_current, *drawables, context))
            make_current(None, None, None)  # EGL refuses a thread that has a GLX context.

    def load_opengl_function(self, name: str) -> int:
        """With `release`, what moderngl asks of a context."""
        return self._egl.GetProcAddress(name.encode()) or 0

    def release(self) -> None:
        """Do nothing: the context lasts as long as the process."""
