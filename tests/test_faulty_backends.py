"""The conformance kit fails each backend that has one deliberate fault, and passes a sound one."""

import dataclasses
import itertools

import numpy as np
import pytest

import opsx
from opsx.backends.ref.device import ReferenceDevice
from opsx.plugin import Array, Device, Implementation, Status, implementations_in, op
from opsx.testing.cases import tables
from opsx.testing.fuzz import fuzz
from opsx.testing.runner import run_cases
from opsx.testing.selection import select

_NUMBERS = itertools.count()


class Flawed(Implementation):
    """A reference whose results pass through `store`, and whose answer is `status`."""

    def __init__(self, reference, backend, store, status):
        self.op, self.backend = reference.op, backend
        self.reference, self.store, self.status = reference, store, status

    def validate(self, signature, device):
        reason = device.capabilities.refusal(*signature.inputs, *signature.outputs)
        return Status(reason or self.status(signature))

    def configure(self, signature, device):
        def run(inputs, outputs):
            arrays = [tensor.numpy(copy=False) for tensor in inputs]
            (result,) = self.reference.compute(signature, arrays)
            with np.errstate(all="ignore"):
                self.store(signature, arrays, result, outputs[0])

        return run


def store_right(signature, inputs, result, out):
    out.write(result)


@pytest.fixture
def backend_with(add_plugin, make_plugin):
    """Return a function that installs a backend whose `op` has a flaw, and returns its device."""

    def install(op, store=store_right, status=lambda _: None, **capabilities):
        device, name = ReferenceDevice(), f"flawed{next(_NUMBERS)}"
        limits = dataclasses.replace(device.capabilities, **capabilities)
        Device.__init__(device, name, 0, "a test", "cpu", limits)
        implementations = [
            Flawed(r, name, *((store, status) if r.op is op else (store_right, lambda _: None)))
            for r in implementations_in("opsx.backends.ref")
        ]
        hooks = {"opsx_devices": lambda: [device], "opsx_implementations": lambda: implementations}
        add_plugin(name, make_plugin(**hooks))
        return device

    return install


def run(op, device, **options):
    return run_cases(select(tables()[op.name], device, max_elements=15_000, **options), device)


def lose_the_tail(signature, inputs, result, out):
    whole = result.size // 4 * 4 or result.size
    out.numpy(copy=False).reshape(-1)[:whole] = result.reshape(-1)[:whole]


def drop_nan(signature, inputs, result, out):
    out.write(np.fmax.reduce(inputs[0], **signature.attributes))


def write_past_the_end(signature, inputs, result, out):
    out.write(result)
    out.buffer[result.nbytes : result.nbytes + 1] = 0


def accumulate_in_float16(signature, inputs, result, out):
    if result.dtype == np.float16:
        axes = signature.attributes["axis"]
        terms = np.moveaxis(inputs[0], axes, range(len(axes))).reshape(-1, result.size)
        result = sum(terms, np.zeros(result.size, np.float16)).reshape(result.shape)
    out.write(result)


def change_an_input(signature, inputs, result, out):
    out.write(result)
    if inputs[0].flags.writeable:
        inputs[0][...] = 0


def wobble(signature, inputs, result, out):
    out.write(np.nextafter(result, result * 2) if next(_NUMBERS) % 2 else result)


def break_a_promise(signature, inputs, result, out):
    if result.ndim > 4:
        raise opsx.UnsupportedError("more than four axes")
    out.write(result)


def lose_the_sign_of_zero(signature, inputs, result, out):
    out.write(result + result.dtype.type(0))


@pytest.mark.parametrize(
    ("op", "store", "message"),
    [
        (opsx.prelu, lose_the_tail, "elements are wrong"),
        (opsx.max, drop_nan, "expected nan"),
        (opsx.prelu, write_past_the_end, "past the end"),
        (opsx.prelu, change_an_input, "an input was changed"),
        (opsx.prelu, wobble, "two runs give different bits"),
        (opsx.prelu, break_a_promise, "UnsupportedError"),
        (opsx.transpose, lose_the_sign_of_zero, "expected -0.0"),
    ],
    ids=lambda item: getattr(item, "__name__", ""),
)
def test_the_kit_finds_the_fault(op, store, message, backend_with):
    assert any(message in str(failure) for failure in run(op, backend_with(op, store)).failures)


def test_the_kit_finds_float16_accumulation(backend_with):
    failures = run(opsx.sum, backend_with(opsx.sum, accumulate_in_float16), full=True).failures
    assert {str(failure.case.dtype) for failure in failures} == {"float16"}


def test_the_kit_passes_a_sound_backend(backend_with):
    report = run(opsx.prelu, backend_with(None))
    assert (report.failures, report.refused) == ([], 0)
    assert report.passed >= 10


def test_fuzzing_finds_a_fault_at_sizes_that_no_sample_has(backend_with):
    def fail_on_even_rows(signature, inputs, result, out):
        out.write(result + (result.ndim == 2 and result.shape[0] in (6, 8, 10, 12, 14, 16)))

    device = backend_with(opsx.prelu, fail_on_even_rows)
    cases = select(tables()["prelu"], device)[:1]
    assert not run_cases(cases, device).failures
    with pytest.raises(AssertionError, match=r"sizes=\{.*7: 8"):
        fuzz(cases, device, 20)


def test_a_refusal_fails_unless_it_was_declared(backend_with):
    device = backend_with(opsx.prelu, status=lambda _: "not today")
    assert "not declared" in str(run(opsx.prelu, device).failures[0])
    device.unsupported = frozenset({"prelu"})
    report = run(opsx.prelu, device)
    assert not report.failures
    assert report.refused >= 10


def test_a_dtype_that_the_device_lacks_is_refused_and_not_passed(backend_with):
    lacking = run(opsx.prelu, backend_with(None, dtypes=opsx.Capabilities().dtypes), full=True)
    whole = run(opsx.prelu, backend_with(None), full=True)
    assert not lacking.failures
    assert 0 < lacking.refused == whole.passed - lacking.passed


def test_the_script_of_a_failure_reproduces_it(backend_with):
    failure = run(opsx.max, backend_with(opsx.max, drop_nan)).failures[0]
    with pytest.raises(AssertionError) as caught:
        exec(failure.script)
    assert caught.value.args == failure.error.args


def run_kit(*options):
    return pytest.main(["-q", "-p", "no:cacheprovider", "--pyargs", "opsx.testing", *options])


def test_a_run_with_no_passes_fails(backend_with, capsys):
    device = backend_with(opsx.prelu, status=lambda _: "not today")
    device.unsupported = frozenset({"prelu"})
    assert run_kit(f"--opsx-backend={device}", "--opsx-op=prelu") == 1
    assert "a run with no passes fails" in capsys.readouterr().out
    assert run_kit(f"--opsx-backend={device}", "--opsx-op=prelu,max", "--opsx-cases=1") == 0


def test_an_operator_without_samples_fails(add_plugin, make_plugin, capsys):
    @op
    def untested(x: Array) -> Array:
        return x

    plugin = make_plugin(opsx_ops=lambda: [untested])
    plugin.__name__ = "opsx.plugin"  # Any module that holds no table.
    add_plugin("untested", plugin)
    assert run_kit("-k", "untested") == 1
    assert "untested has no table of samples" in capsys.readouterr().out


def test_the_built_in_backends_declare_nothing_but_float64(any_backend):
    assert not any_backend.unsupported
    assert any_backend.capabilities.dtypes >= opsx.Capabilities().dtypes
