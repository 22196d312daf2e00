"""One ONNX operator as an oracle."""

import numpy as np
from onnx import helper


def run_node(operator, inputs, outputs=1, *, engine="onnxruntime", **attributes):
    """Run a node on ONNX Runtime, in float32, or on ONNX's own "reference". None omits an input."""
    narrow = engine == "onnxruntime"
    feeds = {
        f"in{at}": x.astype(np.float32) if narrow and x.dtype.kind == "f" else x
        for at, x in enumerate(inputs)
        if x is not None
    }
    given = ["" if x is None else f"in{at}" for at, x in enumerate(inputs)]
    names = [f"out{at}" for at in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, given, names, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in names],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
    if narrow:
        import onnxruntime

        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model).run(None, feeds)
