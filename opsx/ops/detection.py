"""Choosing among the boxes that a detector proposes."""

from typing import Any

from opsx.core.dtypes import FLOAT32, FLOAT64, INT32, INT64
from opsx.core.errors import ArgumentError
from opsx.core.graph import formula
from opsx.core.op import Array, Number, convert, op, primitive
from opsx.ops import reductions
from opsx.ops.checks import require_kind
from opsx.ops.indexing import pick_slices
from opsx.ops.layout import concat, stack
from opsx.ops.ordering import sorted_places
from opsx.ops.searching import _coordinates, nonzero_places
from opsx.ops.selection import where
from opsx.ops.views import reshape, transpose

__all__ = ["non_max_suppression"]


@op
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output: Number,
    iou_threshold: Number = 0.0,
    score_threshold: Number | None = None,
    *,
    center_boxes: bool = False,
) -> Array:
    """Select boxes by falling score, skipping those that overlap a selected one of their class.

    `boxes` is (batch, n, 4): two opposite corners `y1, x1, y2, x2`, or with `center_boxes`,
    `x, y, width, height`. `scores` is (batch, classes, n). A box needs a score above
    `score_threshold`, and is skipped if its intersection over union with a selected box is above
    `iou_threshold`. Each class of each image gets at most `max_output` boxes.

    The result has an int64 row `image, class, box` for each, ordered by image, class and score.
    Of equal scores the earlier box comes first; a NaN score is never selected.
    """
    order, kept = _select(boxes, scores, max_output, iou_threshold, score_threshold, center_boxes)
    return _list_boxes(order, nonzero_places(kept))


def _overlap_limit(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise ArgumentError(f"iou_threshold must be in [0, 1], not {threshold}.")
    return float(threshold)


def _count_limit(count: int) -> int:
    if count < 0:
        raise ArgumentError(f"max_output must be at least 0, not {count}.")
    return min(count, 2**31 - 1)


def _corners(boxes: Any, centered: bool) -> Any:
    """Return each box as its least corner and its greatest one."""
    a, b = boxes[..., :2], boxes[..., 2:]
    if centered:
        a, b = a - b * 0.5, a + b * 0.5
    return concat([where(a < b, a, b), where(a < b, b, a)], -1)


@op
def _select(
    boxes: Array,
    scores: Array,
    max_output: Number,
    iou_threshold: Number,
    score_threshold: Number | None = None,
    centered: bool = False,
) -> tuple[Array, Array]:
    """Return the boxes of each class by falling score, and which of those are selected."""
    require_kind("f", boxes=boxes, scores=scores)
    require_kind("iu", max_output=max_output)
    if scores.ndim != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ArgumentError(
            f"boxes {boxes.shape} and scores {scores.shape} must be (batch, n, 4) "
            "and (batch, classes, n)."
        )
    boxes, scores = (x if x.dtype == FLOAT64 else convert(x, FLOAT32) for x in (boxes, scores))
    # Rising by the negated score puts NaN last, so the eligible boxes come first.
    order = sorted_places(-scores, 2)
    if score_threshold is None:
        eligible = scores == scores
    else:
        eligible = scores > formula(float, scores.dtype, score_threshold)
    limits = (
        formula(_count_limit, INT32, max_output),
        formula(_overlap_limit, boxes.dtype, iou_threshold),
    )
    corners = transpose(pick_slices(_corners(boxes, centered), order, 1, 1), (0, 1, 3, 2))
    return order, _suppress(corners, reductions.sum(eligible, 2, dtype=INT32), *limits)


@op
def _suppress(corners: Array, candidates: Array, most: Array, overlap: Array) -> Array:
    """Mark up to `most` of each row's first `candidates` boxes, in turn, that overlap none before.

    `corners` is (batch, classes, 4, n).
    """
    shape = (*candidates.shape, corners.shape[3])
    return primitive([corners, candidates, most, overlap], shape, INT32)


@op
def _list_boxes(order: Array, places: Array) -> Array:
    image, kind, _ = _coordinates(places, order)
    box = pick_slices(reshape(order, order.size), places, 0)
    return stack([image, kind, convert(box, INT64)], 1)
