"""Many kernels in one launch, on PoCL.

A launch costs PoCL as long as a small layer takes: it wakes its threads, and deals out the groups
in no steady order. So a program's kernels become functions of one kernel, the relay, which runs a
list of launches, its legs, with one group for each core. Each core takes the same share of every
leg and every launch, which keeps tensors in its cache, and then helps the others. It only ever
waits for work that a running thread has taken, so nothing depends on the groups running at once.
"""

import functools
import itertools
import platform
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from opsx.backends.cl import caches, pocl
from opsx.backends.cl.host import HostDevice
from opsx.plugin import Kernel, Launch, Parameter

_AS_FUNCTIONS = """\
#undef get_group_id
#undef get_local_id
#define __kernel static
#define reqd_work_group_size(x, y, z) noinline
#define get_group_id(axis) 0
#define get_local_id(axis) 0
"""
_RELAY = """\
#undef __kernel
#undef reqd_work_group_size
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

static __attribute__((noinline)) void run_groups(
    __global const ulong *words, __global const ulong *leg, uint first, uint end)
{
    __global const ulong *at = leg + 3;
    for (uint group = first; group < end; group++) switch (leg[0]) {
CASES
    }
}

static __attribute__((noinline)) void run_legs(
    __global const ulong *words, volatile __global ulong *counters, uint own, uint cores)
{
    volatile __global ulong *done = counters, *left = counters + 1;
    ulong start = 0;
    for (__global const ulong *leg = words + words[0]; leg[1]; leg += 3 + leg[2]) {
        ulong groups = leg[1], share = (groups + cores - 1) / cores, end = start + share;
        for (uint turn = 0; turn < cores && (!turn || *done < end * cores); turn++) {
            uint owner = own + turn - (own + turn < cores ? 0 : cores);
            volatile __global ulong *taken = counters + LINE * (owner + 1);
            ulong finished = 0;
            for (ulong next = *taken; next < end; next = *taken) {
                ulong count = min(max((end - next) / 4, share / 32 + 1), end - next);
                if (atom_cmpxchg(taken, next, next + count) != next) continue;
                ulong first = owner * share + next - start;
                run_groups(words, leg, min(first, groups), min(first + count, groups));
                finished += count;
            }
            if (finished) atom_add(done, finished);
        }
        for (uint spins = 0; *done < end * cores; spins++) {
            // sched_yield, in case the thread that it waits for needs this core.
            long call = 24;
            if (spins < 256) __asm__ volatile("pause");
            else __asm__ volatile("syscall" : "+a"(call) : : "rcx", "r11", "memory");
        }
        __asm__ volatile("" : : : "memory");
        start = end;
    }
    if (atom_inc(left) == cores - 1) {
        for (uint line = 0; line <= cores; line++) counters[LINE * line] = 0;
        *left = 0;
    }
}

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void relay(__global ulong *words)
{
    // getcpu, since PoCL may give this group to another core next time.
    uint core = 0, cores = get_global_size(0);
    long call = 309;
    __asm__ volatile("syscall" : "+a"(call) : "D"(&core), "S"(0L), "d"(0L)
        : "rcx", "r11", "memory");
    run_legs(words, words + words[1], core % cores, cores);
}
"""
_LINE_BYTES = 128
"""Each core's counter has cache lines of its own."""


def _source(kernels: Sequence[Kernel]) -> str:
    """Return the relay of these kernels, which it numbers in this order."""
    cases = (
        f"        case {number}: {kernel.name}(group + "
        f"{', '.join(_argument(at, each) for at, each in enumerate(kernel.parameters))}); break;"
        for number, kernel in enumerate(kernels)
    )
    relay = _RELAY.replace("LINE", str(_LINE_BYTES // 8)).replace("CASES", "\n".join(cases))
    return "\n".join([_AS_FUNCTIONS, *(kernel.source for kernel in kernels), relay])


def _argument(at: int, parameter: Parameter) -> str:
    word = f"words[at[{at}]]"
    if parameter.kind == "start":
        return "0"  # It is added to the buffer's address once, instead of in every group.
    if parameter.kind == "buffer":
        return f"(__global void *){word}"
    return f"as_uint2({word})" if parameter.words > 1 else f"(uint){word}"


@dataclass(frozen=True)
class _Member:
    """A kernel's place in a compiled relay."""

    program: Any
    number: int


@dataclass(frozen=True)
class _Leg:
    """A launch that can join others."""

    device: "RelayDevice"
    member: _Member
    kernel: Kernel
    groups: int
    arguments: Sequence[bytes | int]

    @functools.cached_property
    def _alone(self) -> Launch:
        return self.device.relay([self])

    def __call__(self, table: list[Any]) -> Any:
        return self._alone(table)


def can_relay(handle: Any) -> bool:
    """Tell whether a device understands the relay's way of waiting, which is in assembly."""
    is_pocl = handle.platform.name == pocl.PLATFORM and handle.address_bits == 64
    return is_pocl and (sys.platform, platform.machine()) == ("linux", "x86_64")


class RelayDevice(HostDevice):
    """A relay reaches buffers by their addresses, which is safe as freeing one waits for it."""

    def build(self, kernels: Sequence[Kernel]) -> list[Any]:
        if not all(kernel.is_serial for kernel in kernels):
            return super().build(kernels)
        serial = sorted(set(kernels), key=lambda kernel: kernel.name)
        program = self._compile(_source(serial))
        members = {kernel: _Member(program, number) for number, kernel in enumerate(serial)}
        return [members[kernel] for kernel in kernels]

    def prepare(
        self, program: Any, kernel: Kernel, groups: int, arguments: Sequence[bytes | int]
    ) -> Launch:
        if isinstance(program, _Member):
            return _Leg(self, program, kernel, groups, arguments)
        return super().prepare(program, kernel, groups, arguments)

    def combine(self, launches: list[Launch]) -> list[Launch]:
        def relay_of(launch: Launch) -> int | None:
            return id(launch.member.program) if isinstance(launch, _Leg) else None

        combined: list[Any] = []
        for relay, neighbours in itertools.groupby(launches, relay_of):
            run: list[Any] = [*neighbours]
            combined += run if relay is None else [self.relay(run)]
        return combined

    def relay(self, legs: Sequence[_Leg]) -> Launch:
        """Return one launch of legs that share a program."""
        driver, (buffers, numbers, pack) = self._driver, _words(legs)
        cores = min(driver.handle.max_compute_units, max(leg.groups for leg in legs))

        def upload(data: bytes) -> cl.Buffer:
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            return cl.Buffer(driver.context, flags, 0, data + bytes(_LINE_BYTES * (cores + 1)))

        with self._checked():
            instance = caches.new_kernel(legs[0].member.program, "relay")
        last: list[Any] = [None, None]

        def launch(table: list[Any]) -> cl.Event:
            queue, values = driver.queue, []
            for slot in buffers:
                values.append(table[slot].address)
            for slot in numbers:
                values.append(table[slot])
            try:
                if values != last[0]:
                    last[0] = None  # Ctrl-C may strike before the new ones are remembered.
                    instance.set_arg(0, words := upload(pack(values)))
                    last[:] = values, words
                return cl.enqueue_nd_range_kernel(queue, instance, (cores,), (1,))
            except cl.Error as error:
                raise self._failure(error) from None

        return launch


def _words(legs: Sequence[_Leg]) -> tuple[list[int], list[int], Callable[..., bytes]]:
    """Return the slots of the legs' buffers and numbers, and what packs their values for a relay.

    It reads where the legs and its counters start; those values; the fixed numbers; and for each
    leg its kernel, its groups, the count of its arguments and their places. Zeros end the list.
    """
    listed = [_arguments(leg) for leg in legs]
    items = dict.fromkeys(item for arguments in listed for item in arguments)
    parts = [item for item in items if isinstance(item, tuple)]
    numbers = [item for item in items if isinstance(item, int)]
    fixed = [item for item in items if isinstance(item, bytes)]
    place = {item: at for at, item in enumerate([*parts, *numbers, *fixed], 2)}
    rest = [int.from_bytes(item, "little") for item in fixed]
    for leg, arguments in zip(legs, listed, strict=True):
        rest += [leg.member.number, leg.groups, len(arguments), *map(place.__getitem__, arguments)]
    head = struct.Struct(f"{2 + len(parts)}Q{'8s' * len(numbers)}")
    tail = struct.pack(f"{len(rest)}Q{_LINE_BYTES}x", *rest)
    starts = 2 + len(place), (head.size + len(tail)) // 8
    buffers = {slot: at for at, slot in enumerate(dict.fromkeys(slot for slot, _ in parts))}

    def pack(values: list[Any]) -> bytes:
        addresses = [values[buffers[slot]] + offset for slot, offset in parts]
        return head.pack(*starts, *addresses, *values[len(buffers) :]) + tail

    return [*buffers], numbers, pack


def _arguments(leg: _Leg) -> list[Any]:
    """Return a leg's numbers, and then the slot and the offset of each of its tensors."""
    given = zip(leg.kernel.parameters, leg.arguments, strict=True)
    numbers = [item for parameter, item in given if parameter.kind == "number"]
    return [*numbers, *leg.kernel.tensors(leg.arguments)]
