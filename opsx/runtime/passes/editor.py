"""Matching and replacing nodes."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from opsx.core.dtypes import FLOAT32
from opsx.core.graph import Graph, Node, Value, is_constant
from opsx.core.op import Op


class Editor:
    def __init__(self, graph: Graph, is_claimed: Callable[[Node], bool]) -> None:
        nodes = graph.nodes()
        self._uses = Counter([*graph.outputs, *(x for node in nodes for x in node.inputs)])
        self.is_claimed = is_claimed
        self.all_nodes = nodes
        self.nodes = [node for node in nodes if self._is_open(node)]
        """Those that may be rewritten: float32 work on run-time data."""

    def _is_open(self, node: Node) -> bool:
        result = node.outputs[0]
        return result.dtype == FLOAT32 and not result.known and not self.is_claimed(node)

    def producer(self, value: Value, *ops: Op[..., Any]) -> Node | None:
        """Return the node of one of `ops` that computes `value` for a single reader."""
        node = value.node
        found = node and node.op in ops and self._uses[value] == 1 and self._is_open(node)
        return node if found else None

    def replace(self, old: Value, new: Value) -> None:
        """Compute `old` as `new` is computed."""
        node = new.node
        assert node is not None
        Node(node.op, node.inputs, node.attributes, (old,), node.decomposition, node.arguments)


def split_constant(node: Node) -> tuple[Value, Value] | None:
    """Return the run-time and the constant operand of a commutative node, if it has one of each."""
    x, y = node.inputs
    x, y = (y, x) if is_constant(x) else (x, y)
    return (x, y) if is_constant(y) and x.shape == node.outputs[0].shape else None
