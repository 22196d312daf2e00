"""Choosing among a detector's boxes. Results are padded with zeros, so their shapes are fixed."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from opsx.core.dtypes import FLOAT32, INT32
from opsx.core.errors import ModelError
from opsx.frontends.arguments import Scalar
from opsx.frontends.shapes import cast
from opsx.frontends.tflite.converter import Node, converts
from opsx.frontends.tflite.file import DAMAGE
from opsx.ops import detection, indexing, layout, ordering, reductions, selection, transcendental
from opsx.ops.views import reshape, transpose


def _just_below(number: float) -> float:
    return float(np.nextafter(FLOAT32.type(number), -np.inf))


def _best(boxes: Any, scores: Any, each: int, most: int, overlap: float, least: float) -> Any:
    """Select up to `each` boxes for each row of `scores`, and keep the `most` best of those.

    Return the box, row and score of each, and whether it is one: there may be fewer.
    """
    order, kept = detection._select(boxes[None], scores[None], each, overlap, least)
    order, kept = reshape(order, -1), reshape(kept, -1)
    ranked = reshape(indexing.take_along_axis(scores, reshape(order, scores.shape)), -1)
    found = min(most, ranked.size)
    best, places = ordering.top_k(selection.where(kept, ranked, -np.inf), found)
    box, real = (indexing.pick_slices(x, places, 0) for x in (order, kept))
    results = cast(box, INT32), cast(places, INT32) // max(scores.shape[1], 1), best, real
    return [layout.pad(x, (0, most - found), constant_values=x.dtype.type(0)) for x in results]


@converts("NON_MAX_SUPPRESSION_V4")
def suppress(boxes: Any, scores: Any, most: Scalar, overlap: Scalar, least: Scalar) -> Any:
    places, _, count = suppress_with_scores(boxes, scores, most, overlap, least, 0)
    return places, count


def _soft(node: Node, options: Mapping[str, Any]) -> str | None:
    sigma = node.inputs[5].data
    return "with soft suppression" if sigma is None or sigma.any() else None


@converts("NON_MAX_SUPPRESSION_V5", lacks=_soft)
def suppress_with_scores(
    boxes: Any, scores: Any, most: Scalar, overlap: Scalar, least: Scalar, sigma: Any
) -> Any:
    # An overlap that equals the threshold suppresses, so at 0 the first box suppresses all.
    each, overlap = (most, _just_below(overlap)) if overlap > 0 else (min(most, 1), 0)
    box, _, score, real = _best(boxes, scores[None], each, most, overlap, least)
    return selection.where(real, box, 0), selection.where(real, score, 0), reductions.sum(real)


@dataclass(frozen=True)
class Settings:
    max_detections: int
    max_classes_per_detection: int
    num_classes: int
    nms_score_threshold: float
    nms_iou_threshold: float
    y_scale: float
    x_scale: float
    h_scale: float
    w_scale: float
    detections_per_class: int = 100
    use_regular_nms: bool = False


def _settings(custom: bytes) -> Settings:
    found = {}
    try:
        entries = flexbuffers.GetRoot(custom).AsMap
        for each in fields(Settings):
            with contextlib.suppress(KeyError):
                entry = entries[each.name]
                found[each.name] = entry.AsFloat if each.type is float else entry.AsInt
        return Settings(**found)
    except (*DAMAGE, AssertionError) as error:
        raise ModelError(f"its options are damaged: {error}") from error


def _decoded(offsets: Any, anchors: Any, settings: Settings) -> Any:
    """Return the corners of boxes that are given against anchors: y, x, height and width."""
    scales = [settings.y_scale, settings.x_scale, settings.h_scale, settings.w_scale]
    offsets = offsets[:, :4] / np.array(scales, FLOAT32)
    centres = offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]
    halves = 0.5 * transcendental.exp(offsets[:, 2:]) * anchors[:, 2:]
    return layout.concat([centres - halves, centres + halves], 1)


@converts("'TFLite_Detection_PostProcess'")
def detection_postprocess(offsets: Any, scores: Any, anchors: Any, *, custom: bytes) -> Any:
    settings = _settings(custom)
    if offsets.shape[0] != 1 or not 0 <= scores.shape[-1] - settings.num_classes <= 1:
        raise ModelError(
            f"it takes one image's scores for {settings.num_classes} classes, not {scores.shape}."
        )
    boxes, scores = _decoded(offsets[0], anchors, settings), scores[0, :, -settings.num_classes :]
    most = settings.max_detections
    limits = settings.nms_iou_threshold, _just_below(settings.nms_score_threshold)
    if settings.use_regular_nms:
        each = settings.detections_per_class
        box, classes, best, real = _best(boxes, transpose(scores), each, most, *limits)
        classes, best = classes[:, None], best[:, None]
    else:
        box, _, _, real = _best(boxes, reductions.max(scores, 1)[None], most, most, *limits)
        count = min(settings.max_classes_per_detection, settings.num_classes)
        best, classes = ordering.top_k(indexing.pick_slices(scores, box, 0), count)
    corners = layout.tile(indexing.pick_slices(boxes, box, 0)[:, None], (best.shape[1], 1))
    spare = most * settings.max_classes_per_detection - best.size

    def listed(x: Any) -> Any:
        x = selection.where(reshape(real, (most, *[1] * (x.ndim - 1))), cast(x, FLOAT32), 0)
        x = reshape(x, (1, best.size, *x.shape[2:]))
        return layout.pad(x, [(0, spare if axis == 1 else 0) for axis in range(x.ndim)])

    return listed(corners), listed(classes), listed(best), reductions.sum(real, keepdims=True)
