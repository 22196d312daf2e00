"""How opsx and each peer take their inputs, run a form and give back its result."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

import opsx
from benchmarks.case import Input, Node, Setup
from benchmarks.model_runners import THREADS
from benchmarks.timing import wait_for


@dataclass(frozen=True)
class Contender:
    upload: Callable[[np.ndarray], Any] = lambda array: array
    download: Callable[[Any], Any] = np.asarray
    """Gives a result as an array of NumPy or PyTorch."""
    wait: Callable[[], Any] = lambda: None
    compile: Callable[[Any, Sequence[Input], Sequence[Any]], Any] = lambda form, *_: form

    def bind(self, form: Any, specs: Sequence[Input], inputs: Sequence[Any]) -> Callable[[], Any]:
        """Return the call to time."""
        function = form.make(*inputs) if isinstance(form, Setup) else form
        return functools.partial(self.compile(function, specs, inputs), *inputs)


def torch_place(device: opsx.Device) -> str:
    """Return where PyTorch runs: on the same GPU if it can."""
    same = torch.cuda.is_available() and torch.cuda.get_device_name() in device.name
    return "cuda" if same else "cpu"


def _opsx(device: opsx.Device) -> Contender:
    upload = functools.partial(opsx.asarray, device=device)
    return Contender(upload, wait=functools.partial(wait_for, device))


def _torch(device: opsx.Device) -> Contender:
    place = torch_place(device)
    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    return Contender(
        lambda array: torch.from_numpy(array).to(place, copy=True),
        lambda result: result.int_repr() if result.is_quantized else result,
        torch.cuda.synchronize if place == "cuda" else lambda: None,
    )


def _onnxruntime(_: opsx.Device) -> Contender:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 4

    def compile(form: Node | str, specs: Sequence[Input], arrays: Sequence[Any]) -> Any:
        model = model_of(form, specs, arrays) if isinstance(form, Node) else form
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        fed = [array for spec, array in zip(specs, arrays, strict=True) if not spec.weight]
        feeds = {entry.name: array for entry, array in zip(session.get_inputs(), fed, strict=True)}
        return lambda *_: session.run(None, feeds)[0]

    return Contender(compile=compile)


def model_of(node: Node, specs: Sequence[Input], arrays: Sequence[Any]) -> bytes:
    from onnx import helper, numpy_helper

    named = {f"x{at}": np.asarray(array) for at, array in enumerate([*arrays, *node.constants])}
    fed = {name for name, spec in zip(named, specs, strict=False) if not spec.weight}
    outputs = [f"y{at}" for at in range(node.outputs)]
    graph = helper.make_graph(
        [helper.make_node(node.op_type, list(named), outputs, **node.attributes)],
        node.op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in named.items()
            if name in fed
        ],
        [helper.make_empty_tensor_value_info("y0")],
        [numpy_helper.from_array(x, name) for name, x in named.items() if name not in fed],
    )
    opsets = [helper.make_opsetid("", 23)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString()


def _tinygrad(_: opsx.Device) -> Contender:
    os.environ.setdefault("DEV", "CL")
    import tinygrad

    def compile(form: Any, _: Sequence[Input], tensors: Sequence[Any]) -> Any:
        jitted = tinygrad.TinyJit(lambda *inputs: form(*inputs).contiguous().realize())
        with tinygrad.Context(TRAINING=1):  # Or its dropout does nothing.
            for _ in range(2):  # The second call records, and later ones replay.
                jitted(*tensors)
        return jitted

    return Contender(
        lambda array: tinygrad.Tensor(array, device="CL").realize(),
        lambda result: result.numpy(),
        tinygrad.Device["CL"].synchronize,
        compile,
    )


CONTENDERS: dict[str, Callable[[opsx.Device], Contender]] = {
    "opsx": _opsx,
    "torch": _torch,
    "numpy": lambda _: Contender(),
    "onnxruntime": _onnxruntime,
    "tinygrad": _tinygrad,
}
