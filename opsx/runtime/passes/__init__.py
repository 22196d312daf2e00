"""Rewrites of a whole graph, before its nodes are placed.

Placement itself folds constants and drops dead and duplicate nodes. Decomposed norms and
activations need no pattern: fusion makes one kernel of each.
"""

from collections.abc import Callable

from opsx.core.graph import Graph, Node
from opsx.runtime.passes.attention import recognise_attention
from opsx.runtime.passes.editor import Editor
from opsx.runtime.passes.quantized import keep_quantized
from opsx.runtime.passes.weights import fold_into_weights, merge_siblings


def optimise(graph: Graph, is_claimed: Callable[[Node], bool]) -> None:
    """Rewrite `graph` in place, inside its trace. Nodes that a plugin claims are left alone."""
    for rewrite in (keep_quantized, fold_into_weights, merge_siblings, recognise_attention):
        rewrite(Editor(graph, is_claimed))
