"""Small ONNX models from text, and the comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

import opsx


def parse(text, opset=18):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(f"{header}\n{text}")


def load(model, opset=18, **options):
    model = parse(model, opset) if isinstance(model, str) else model
    return opsx.load(model.SerializeToString(), **options)


def run(text, opset=18, **feeds):
    return list(load(text, opset).run(feeds).values())


def peer(model):
    """Return ONNX Runtime's session of a path or a parsed model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def assert_agrees(model, session, feeds):
    """Check each output to 1e-4 of its largest magnitude, or of 1, and return them all."""
    outputs = list(model.run(feeds).values())
    for output, expected in zip(outputs, session.run(None, feeds), strict=True):
        tolerance = 1e-4 * np.abs(expected).max(initial=1) * (expected.dtype.kind == "f")
        np.testing.assert_allclose(output, expected, rtol=0, atol=tolerance, strict=True)
    return outputs


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)
