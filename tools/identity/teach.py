"""Step 1 of 2: what dlib's face-recognition ResNet makes of FER-2013's training images.

    micromamba create -p teacher -c conda-forge 'dlib=*=cpu*' face_recognition_models numpy
    teacher/bin/python tools/identity/teach.py fer2013.csv targets.npz

It needs neither facefold nor torch. dlib's two models are in the public domain.
"""

import csv
import sys
from importlib.util import find_spec
from pathlib import Path

import dlib
import numpy as np

SIDE, BORDER, ZOOM = 48, 12, 3  # dlib's crop is wider than FER-2013's, and has 150 pixels.
BATCH = 16


def training_images(table: Path) -> np.ndarray:
    """uint8 (N, 48, 48), without blank images and repeats."""
    with table.open(newline="") as file:
        cells = [row["pixels"] for row in csv.DictReader(file) if row["Usage"] == "Training"]
    images = np.array([np.array(cell.split(), np.uint8) for cell in dict.fromkeys(cells)])
    return images[images.std(axis=1) > 5].reshape(-1, SIDE, SIDE)


def aligned(image: np.ndarray, landmarks: dlib.shape_predictor) -> np.ndarray:
    padded = np.pad(image, BORDER, mode="edge")
    large = dlib.resize_image(np.dstack([padded] * 3), ZOOM * len(padded), ZOOM * len(padded))
    start, stop = ZOOM * BORDER, ZOOM * (BORDER + SIDE)
    box = dlib.rectangle(start + 8, start + 16, stop - 8, stop)
    return dlib.get_face_chip(large, landmarks(large, box))


def main(table: Path, target: Path) -> None:
    # Importing the package needs pkg_resources, which setuptools has dropped.
    models = Path(find_spec("face_recognition_models").origin).with_name("models")
    landmarks = dlib.shape_predictor(str(models / "shape_predictor_5_face_landmarks.dat"))
    teacher = dlib.face_recognition_model_v1(
        str(models / "dlib_face_recognition_resnet_model_v1.dat")
    )
    images = training_images(table)
    embeddings = []
    for start in range(0, len(images), BATCH):
        chips = [aligned(image, landmarks) for image in images[start : start + BATCH]]
        embeddings += [np.array(vector) for vector in teacher.compute_face_descriptor(chips)]
        if start % (100 * BATCH) == 0:
            print(f"{start:,} of {len(images):,}", file=sys.stderr)
    np.savez(target, images=images, embeddings=np.array(embeddings, np.float32))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
