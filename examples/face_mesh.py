"""Find a face in a photograph and draw its 468-point mesh, with two of MediaPipe's TFLite models.

    python examples/face_mesh.py [PHOTO] [--device gles] [--output mesh.png]

BlazeFace finds the face and its eyes. The second network gets an upright crop around it.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from find_faces import open_photo
from models import FetchError, fetch
from PIL import Image, ImageDraw

import opsx

GRIDS = {16: 2, 8: 6}
"""The detector judges the cells of two grids: their sides, and the boxes for each cell."""
MARGIN = 1.5
"""The side of the crop, in sides of the face."""


def load_networks(device=None, fallback=None):
    names = "blazeface_short", "face_landmark"
    return [opsx.load(fetch(name), device=device, fallback=fallback) for name in names]


def look(model, photo, centre, side, angle=0.0, darkest=0.0):
    """Run a model on a square of the photo. Also return the map from its pixels to the photo's."""
    [(name, spec)] = model.inputs.items()
    size, cos, sin = spec.shape[1], np.cos(angle), np.sin(angle)
    turn = np.array([[cos, -sin], [sin, cos]]) * side / size
    corner = centre - turn @ [size / 2, size / 2]
    # An affine transform does not average, so a large photo is shrunk first.
    shrink = max(int(side / size), 1)
    matrix = np.column_stack([turn, corner]) / shrink
    crop = photo.reduce(shrink).transform(
        (size, size), Image.Transform.AFFINE, matrix.ravel().tolist(), Image.Resampling.BILINEAR
    )
    pixels = np.asarray(crop, np.float32)[None] / 255 * (1 - darkest) + darkest
    return *model.run({name: pixels}).values(), lambda points: points @ turn.T + corner


def anchors():
    """Return the centre of the cell that each of the detector's boxes is measured from."""
    grids = [(np.argwhere(np.ones((side, side)))[:, ::-1] + 0.5) * 128 / side for side in GRIDS]
    return np.vstack([np.repeat(*pair, 0) for pair in zip(grids, GRIDS.values(), strict=True)])


def find_face(photo, detector):
    """Return the centre, side and tilt of the likeliest face, or None."""
    middle = np.divide(photo.size, 2)
    boxes, logits, to_photo = look(detector, photo, middle, max(photo.size), darkest=-1.0)
    best = logits.argmax()
    if logits.flat[best] < 0:
        return None
    # A box is its centre, its size, and six points of which the first two are the eyes.
    centre, size, *eyes = boxes[0, best, :8].reshape(4, 2)
    centre, right_eye, left_eye = to_photo(np.array([centre, *eyes]) + anchors()[best])
    across, down = left_eye - right_eye
    return centre, size.max() * max(photo.size) / 128, np.arctan2(down, across)


def find_mesh(photo, detector, mesher):
    """Return the 468 points of the likeliest face as rows of x and y, or None."""
    face = find_face(photo, detector)
    if face is None:
        return None
    centre, side, angle = face
    points, logit, to_photo = look(mesher, photo, centre, side * MARGIN, angle)
    return to_photo(points.reshape(468, 3)[:, :2]) if logit.item() > 0 else None


def draw(photo, points):
    """Draw each point, and lines to its four nearest neighbours."""
    pen = ImageDraw.Draw(photo)
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    for point, nearest in zip(points, distances.argsort()[:, 1:5], strict=True):
        for other in points[nearest]:
            pen.line([*point, *other], fill="teal")
    pen.point(points.ravel().tolist(), fill="lime")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", type=Path, help="by default, scikit-image's astronaut")
    parser.add_argument("--device", help="such as cl, gles:0 or ref; by default, the best")
    parser.add_argument("--output", type=Path, default="mesh.png", help="the picture to save")
    options = parser.parse_args(arguments)
    try:
        photo, networks = open_photo(options.photo), load_networks(options.device, fallback=False)
        print(f"Device: {networks[0].device.id} ({networks[0].device.name})")
        points = find_mesh(photo, *networks)
        if points is None:
            sys.exit("face_mesh: found no face. It must be a fifth or more of the picture's side.")
        draw(photo, points)
        photo.save(options.output)
        print("The tip of the nose is at ({:.0f}, {:.0f}).".format(*points[1]))
        print(f"Drew {len(points)} points. Saved {options.output}")
    except (OSError, ValueError, FetchError, opsx.Error) as error:
        sys.exit(f"face_mesh: {error}")


if __name__ == "__main__":
    main()
