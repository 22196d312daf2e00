"""Find the faces in a photograph with MTCNN's three networks.

    python examples/find_faces.py [PHOTO] [--device gles] [--output faces.png]

The first network proposes boxes at each size of an image pyramid, and the other two check and
refine them (Zhang, Zhang, Li and Qiao, 2016).
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from models import FetchError, fetch
from PIL import Image, ImageDraw, ImageOps

import opsx

NETWORKS = ("pnet", "rnet", "onet")
CELL, STRIDE = 12, 2
"""The side of the square that pnet judges, and the step between two squares."""
SHRINK = 0.709
"""Each level of the pyramid has half the area of the one before."""
BATCH = 128
"""The most crops in one run, which bounds the memory that a crowd needs."""


def load_networks(device=None, fallback=None):
    """Return each network as a function from images to its outputs."""
    return {
        name: Network(opsx.load(fetch(f"mtcnn_{name}"), device=device, fallback=fallback))
        for name in NETWORKS
    }


class Network:
    def __init__(self, model):
        self.model = model

    def __call__(self, images):
        # The networks were trained on images with width and height swapped.
        pixels = np.stack([np.asarray(image).swapaxes(0, 1) for image in images])
        feeds = dict.fromkeys(self.model.inputs, (pixels.astype(np.float32) - 127.5) / 128)
        return list(self.model.run(feeds).values())


def find_faces(photo, networks, smallest=20):
    """Return a row of left, top, right, bottom and score for each face, best first."""
    levels = [propose(level, photo, networks["pnet"]) for level in pyramid(photo, smallest)]
    boxes = merge(np.concatenate([np.empty((0, 5)), *levels]), 0.7)
    boxes = merge(refine(photo, boxes, networks["rnet"], 24), 0.7)
    return merge(refine(photo, boxes, networks["onet"], 48), 0.7, by_smaller=True)


def pyramid(photo, smallest):
    """Yield ever smaller copies, in the first of which a face of `smallest` pixels fills a cell."""
    size = np.array(photo.size) * CELL / smallest
    while size.min() >= CELL:
        yield photo.resize(np.ceil(size).astype(int).tolist(), Image.Resampling.BILINEAR)
        size *= SHRINK


def propose(level, photo, pnet):
    offsets, scores = (output[0] for output in pnet([level]))
    likely = scores[..., 1] > 0.6
    corners = np.argwhere(likely) * STRIDE
    squares = np.hstack([corners, corners + CELL]) * np.tile(np.divide(photo.size, level.size), 2)
    return merge(moved(squares, offsets[likely], scores[likely]), 0.5)


def refine(photo, boxes, network, side):
    if not len(boxes):
        return boxes
    centres = (boxes[:, :2] + boxes[:, 2:4]) / 2
    halves = (boxes[:, 2:4] - boxes[:, :2]).max(1, keepdims=True).clip(min=2) / 2
    squares = np.hstack([centres - halves, centres + halves]).round()
    crops = [
        photo.crop(square).resize((side, side), Image.Resampling.BILINEAR)
        for square in squares.tolist()
    ]
    batches = [network(crops[at : at + BATCH]) for at in range(0, len(crops), BATCH)]
    offsets, *_, scores = map(np.concatenate, zip(*batches, strict=True))
    return moved(squares, offsets, scores)[scores[:, 1] > 0.7]


def moved(squares, offsets, scores):
    """Move each edge by its offset, which is a fraction of the box's size."""
    sizes = np.tile(squares[:, 2:] - squares[:, :2], 2)
    return np.column_stack([squares + offsets * sizes, scores[:, 1]])


def merge(boxes, most_overlap, by_smaller=False):
    """Keep the best of boxes that share too much of their union, or of the smaller one."""
    boxes, kept = boxes[np.argsort(-boxes[:, 4], kind="stable")], []
    while len(boxes):
        best, boxes = boxes[0], boxes[1:]
        kept.append(best)
        shared = area(np.maximum(best[:2], boxes[:, :2]), np.minimum(best[2:4], boxes[:, 2:4]))
        own, others = area(best[:2], best[2:4]), area(boxes[:, :2], boxes[:, 2:4])
        whole = np.minimum(own, others) if by_smaller else own + others - shared
        boxes = boxes[shared <= most_overlap * whole]
    return np.reshape(kept, (-1, 5))


def area(top_left, bottom_right):
    return (bottom_right - top_left).clip(min=0).prod(-1)


def open_photo(path):
    if path is None:
        from skimage import data

        return Image.fromarray(data.astronaut())
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", type=Path, help="by default, scikit-image's astronaut")
    parser.add_argument("--device", help="such as cl, gles:0 or ref; by default, the best")
    parser.add_argument("--output", type=Path, default="faces.png", help="the picture to save")
    options = parser.parse_args(arguments)
    try:
        photo = open_photo(options.photo)
        networks = load_networks(options.device, fallback=False)
        device = networks["pnet"].model.device
        print(f"Device: {device.id} ({device.name})")
        if device.backend == "ref" and not options.device:
            print("No driver was found, so this runs on NumPy. For a faster device:")
            for missing in opsx.unavailable():
                print(f"  {missing.reason}")

        faces, pen = find_faces(photo, networks), ImageDraw.Draw(photo)
        for *box, score in faces:
            print(
                "Face from ({:.0f}, {:.0f}) to ({:.0f}, {:.0f}), score {:.3f}".format(*box, score)
            )
            pen.rectangle(box, outline="lime", width=max(2, min(photo.size) // 200))
        photo.save(options.output)
        print(f"Found {len(faces)}. Saved {options.output}")
    except (OSError, ValueError, FetchError, opsx.Error) as error:
        sys.exit(f"find_faces: {error}")


if __name__ == "__main__":
    main()
