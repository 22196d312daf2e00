"""How opsx and each peer run a model. Each returns `(call, wait, download)`, or None if it cannot.

Inputs and outputs stay on the device. Imports are late, since start-up is timed in a process that
must load nothing else.
"""

import functools
import os

import numpy as np

from benchmarks.timing import wait_for

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def in_opsx(device, path, feeds, memory=None, **options):
    """`memory` is a dict in which to note the bytes that the model takes on the device."""
    import opsx
    from opsx.runtime.report import report

    model = opsx.load(path, device=device, fallback=False, **options)
    tensors = {name: opsx.asarray(x, device=device) for name, x in feeds.items()}
    if memory is not None:
        memory[device.id] = sum(report(part).peak_bytes for part in model.parts(tensors))
    wait = functools.partial(wait_for, model.device)
    return lambda: model.run(tensors), wait, lambda y: next(iter(y.values())).numpy()


def in_onnxruntime(path, feeds, *, optimised=True):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 4
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)[0], lambda: None, np.asarray


def in_litert(path, feeds, *, reference=False):
    """With `reference`, use the slow kernels that define the results of an integer model."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
    interpreter = Interpreter(str(path), num_threads=THREADS, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    output = interpreter.get_output_details()[0]["index"]
    inputs = [(each["index"], feeds[each["name"]]) for each in interpreter.get_input_details()]

    def call():
        for each in inputs:  # It reuses their memory while it runs.
            interpreter.set_tensor(*each)
        interpreter.invoke()

    return call, lambda: None, lambda _: interpreter.get_tensor(output)


def in_tinygrad(path, feeds):
    os.environ.setdefault("DEV", "CL")
    import tinygrad
    from tinygrad.nn.onnx import OnnxRunner

    runner = OnnxRunner(str(path))
    tensors = {name: tinygrad.Tensor(x).realize() for name, x in feeds.items()}
    jitted = tinygrad.TinyJit(lambda **inputs: next(iter(runner(inputs).values())).realize())
    return lambda: jitted(**tensors), tinygrad.Device["CL"].synchronize, lambda y: y.numpy()


def in_torch(name, batch, place, form):
    """`form` is "eager", "graph" (a CUDA graph of that) or "compiled" (with CUDA graphs too)."""
    import torch

    from benchmarks import networks

    if name not in networks.NETWORKS or (form != "eager" and place != "cuda"):
        return None
    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    network, inputs = networks.build(name, batch)
    network, inputs = network.to(place), [x.to(place) for x in inputs]
    wait = torch.cuda.synchronize if place == "cuda" else lambda: None
    if form == "compiled":
        network = torch.compile(network, mode="reduce-overhead")
    if form != "graph":
        return lambda: network(*inputs), wait, lambda y: y.cpu().numpy()

    for _ in range(3):
        network(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = network(*inputs)
    return lambda keep=(network, inputs): graph.replay(), wait, lambda _: result.cpu().numpy()
