"""ONNX's standard Backend interface. Use this module, or its `Backend` class, as the backend.

A `device` is ONNX's "CPU", which leaves the choice to `opsx.prefer`, or any name that
`opsx.load` takes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from opsx.core.errors import ArgumentError, Error
from opsx.loading import load
from opsx.runtime import devices
from opsx.runtime.model import Model


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs: Any = base.namedtupledict("Outputs", list(model.outputs))

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Run on a dictionary, a sequence or one array. Outputs are found by place or name."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(arrays) != len(self.model.inputs):
                raise ArgumentError(f"got {len(arrays)} arrays for {list(self.model.inputs)}.")
            inputs = dict(zip(self.model.inputs, arrays, strict=True))
        return self._outputs(*self.model.run(inputs).values())  # type: ignore[no-any-return]


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Load `model`. Of the other arguments, `fallback` goes to `opsx.load`."""
        name = None if device == "CPU" else device
        content = model.SerializeToString()
        return BackendRep(load(content, device=name, fallback=kwargs.get("fallback")))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except Error:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node, in the opset `opset_version` or else the newest."""
        helper, names = onnx.helper, list(filter(None, node.input))
        feeds = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        graph = helper.make_graph(
            [node],
            "node",
            [helper.make_empty_tensor_value_info(name) for name in feeds],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", version)])
        return cls.prepare(model, device, **kwargs).run(
            {k: np.asarray(x) for k, x in feeds.items()}
        )

    @classmethod
    def supports_device(cls, device: str) -> bool:
        known = (name for each in devices.devices() for name in (each.id, each.backend))
        return device == "CPU" or device in known


prepare = Backend.prepare
is_compatible = Backend.is_compatible
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
