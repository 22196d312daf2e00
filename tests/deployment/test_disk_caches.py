"""Damage to the caches on disk, or the lack of a place for them, costs only time."""

import pytest

from tests.deployment.tools import finish, start

SUM = "x = np.ones(64, np.float32); print(opsx.asarray(x).device, int(opsx.add(x, x).sum()))"
DAMAGE = {
    "cut": lambda content: content[: len(content) // 2],
    "scrambled": lambda content: content[:64] + content[64:][::-1],
}


def started(device, home):
    unset = dict.fromkeys(["XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"])
    return start(SUM, OPSX_DEVICE=device, HOME=home, **unset)


def assert_works(device, home):
    assert finish(started(device, home)) == f"{device} 128"


def damage_all(home, damage):
    for path in home.rglob("*"):
        if path.is_file():
            path.write_bytes(damage(path.read_bytes()))


def test_racing_processes_and_damaged_files_cost_only_time(device, tmp_path):
    for process in [started(device, tmp_path) for _ in range(2)]:
        assert finish(process) == f"{device} 128"
    for folder, damage in [(".cache/pocl", "scrambled"), ("", "cut")]:
        damage_all(tmp_path / folder, DAMAGE[damage])
        assert_works(device, tmp_path)


def test_a_home_that_cannot_be_written_costs_only_time(device, tmp_path):
    # Permissions do not stop root, but a file in a folder's place does.
    (tmp_path / "file").touch()
    assert_works(device, tmp_path / "file" / "home")


def test_binaries_are_kept_for_a_driver_without_a_cache(device, tmp_path, monkeypatch):
    if device.backend != "cl":
        pytest.skip("only OpenCL hands out binaries")
    from opsx.backends.cl import caches

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(caches, "has_src_build_cache", lambda _: False)
    made, make = [], caches.cl.Program
    monkeypatch.setattr(caches.cl, "Program", lambda *args: made.append(len(args)) or make(*args))

    def is_compiled(*options):
        made.clear()
        source = "__kernel void one(__global int *x) { *x = 1; }"
        program = caches.build(device.queue.context, device.queue.device, source, ["-w", *options])
        assert caches.new_kernel(program, "one").num_args == 1
        return made == [2]

    assert [is_compiled(), is_compiled(), is_compiled("-DOTHER")] == [True, False, True]
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "opsx" / "cl").rglob("*")} == {0}
    damage_all(tmp_path, DAMAGE["scrambled"])
    assert [is_compiled(), is_compiled()] == [True, False]


def test_the_cache_has_a_bound(tmp_path, monkeypatch):
    from opsx.backends.cl import caches

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(caches, "MAX_ENTRIES", 1)
    for number in range(600):
        caches.Entry(str(number)).write(b"binary")
    assert 200 < sum(path.is_file() for path in tmp_path.rglob("*")) <= 256
