"""Einstein summation, as transposes, sums and matrix products."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Operands, op
from opsx.core.sizes import hint
from opsx.core.spec import MAX_RANK
from opsx.ops import reductions
from opsx.ops.checks import require_kind
from opsx.ops.views import reshape, transpose

__all__ = ["einsum"]

_TERM = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"
_DIGITS = "0123456789"[:MAX_RANK]
"""The labels of the axes that an ellipsis stands for, aligned at the end."""


@dataclass(frozen=True)
class _Term:
    value: Any
    labels: str

    def grouped(self, *groups: Sequence[str]) -> Any:
        """Return the value with one axis for each group of labels."""
        order = [self.labels.index(label) for group in groups for label in group]
        return reshape(transpose(self.value, order), [math.prod(self.sizes(g)) for g in groups])

    def sizes(self, labels: Sequence[str]) -> list[int]:
        return [self.value.shape[self.labels.index(label)] for label in labels]

    def keeping(self, wanted: Collection[str]) -> "_Term":
        """Sum over the other labels."""
        axes = [axis for axis, label in enumerate(self.labels) if label not in wanted]
        if not axes:
            return self
        total = reductions.sum(self.value, axes, dtype=self.value.dtype)
        return _Term(total, "".join(label for label in self.labels if label in wanted))


@op(widens=True)
def einsum(equation: str, operands: Operands) -> Array:
    """Multiply and sum a list of arrays as `equation` says: `einsum("ij,jk->ik", [a, b])`.

    The notation is NumPy's, with ellipses, diagonals, broadcasting and an implicit result.
    Operands are contracted in pairs, the pair with the smallest result first.
    """
    inputs, output = _parse(equation, [x.ndim for x in operands])
    require_kind("iuf", operands=operands[0])
    sizes: dict[str, int] = {}
    for x, labels in zip(operands, inputs, strict=True):
        for label, size in zip(labels, x.shape, strict=True):
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            if size not in (1, sizes[label]) or size != x.shape[labels.index(label)]:
                name = label if label.isalpha() else "..."
                shapes = ", ".join(str(x.shape) for x in operands)
                raise ArgumentError(f"the sizes of {name!r} in {equation!r} differ: {shapes}.")

    terms = [_plain(_Term(*pair), sizes) for pair in zip(operands, inputs, strict=True)]
    while len(terms) > 1:
        choices = []
        for pair in itertools.combinations(range(len(terms)), 2):
            rest = [term for place, term in enumerate(terms) if place not in pair]
            wanted = set(output).union(*(term.labels for term in rest))
            left, right = (terms[place] for place in pair)
            # Any order gives the result, so the choice need not bind the trace to these sizes.
            cost = math.prod(hint(sizes[label]) for label in wanted & {*left.labels, *right.labels})
            choices.append((cost, left, right, wanted, rest))
        _, left, right, wanted, rest = min(choices, key=lambda choice: choice[0])
        terms = [*rest, _contract(left, right, wanted)]
    return terms[0].keeping(output).grouped(*output)


def _parse(equation: Any, ranks: Sequence[int]) -> tuple[list[str], str]:
    """Return one label for each axis of each operand, and of the result."""
    text = equation.replace(" ", "") if isinstance(equation, str) else None
    if text is None or not re.fullmatch(f"{_TERM}(,{_TERM})*(->{_TERM})?", text):
        raise ArgumentError(f"expected an equation such as 'ij,jk->ik', not {equation!r}.")
    left, arrow, output = text.partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise ArgumentError(f"{equation!r} takes {len(terms)} operands, not {len(ranks)}.")
    inputs = []
    for term, rank in zip(terms, ranks, strict=True):
        unnamed = max(rank - len(term) + 3, 0)
        inputs.append(term.replace("...", _DIGITS[len(_DIGITS) - unnamed :]))
        if len(inputs[-1]) != rank:
            raise ArgumentError(f"{term!r} in {equation!r} does not fit an operand of rank {rank}.")
    counts = Counter("".join(inputs))
    if not arrow:
        output = "..." + "".join(sorted(c for c, n in counts.items() if n == 1 and c.isalpha()))
    output = output.replace("...", "".join(sorted(filter(str.isdigit, counts))))
    if len(set(output)) < len(output) or not set(output) <= set(counts):
        raise ArgumentError(f"the result of {equation!r} must use operands' labels, each once.")
    return inputs, output


def _plain(term: _Term, sizes: dict[str, int]) -> _Term:
    """Take the diagonal of each repeated label, and drop the axes that only broadcast."""
    for label in dict.fromkeys(term.labels):
        places = [axis for axis, other in enumerate(term.labels) if other == label]
        size, others = term.value.shape[places[0]], term.labels.replace(label, "")
        if len(places) == 1 and size == sizes[label]:
            continue
        order = [axis for axis in range(len(term.labels)) if axis not in places] + places
        flat = reshape(
            transpose(term.value, order), (*term.sizes(others), math.prod([size] * len(places)))
        )
        if size != sizes[label]:
            term = _Term(flat[..., 0], others)
        else:
            step = sum(math.prod([size] * power) for power in range(len(places)))
            term = _Term(flat[..., ::step], others + label)
    return term


def _contract(left: _Term, right: _Term, wanted: set[str]) -> _Term:
    left = left.keeping(wanted | set(right.labels))
    right = right.keeping(wanted | set(left.labels))
    batch = [label for label in left.labels if label in right.labels and label in wanted]
    summed = [label for label in left.labels if label not in wanted]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    a, b = left.grouped(batch, rows, summed), right.grouped(batch, summed, columns)
    product = a @ b if summed else a * b
    shape = left.sizes(batch + rows) + right.sizes(columns)
    return _Term(reshape(product, shape), "".join(batch + rows + columns))
