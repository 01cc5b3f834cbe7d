"""OpenCV's Haar cascades, as a vote of windows on where something lies."""

import threading
from pathlib import Path

import cv2
import numpy as np
from cv2.data import haarcascades

from facefold.faces.region import Region, to_grey


class Cascade(threading.local):
    """A classifier keeps the image that it works on, so each thread loads its own."""

    def __init__(self, name: str) -> None:
        # On Windows, OpenCV cannot open a path that has accents.
        text = Path(haarcascades, f"haarcascade_{name}.xml").read_text("utf-8")
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        self.classifier = cv2.CascadeClassifier()
        self.classifier.read(storage.getFirstTopLevelNode())

    def vote(
        self, pixels: np.ndarray, view: Region, size: int, smallest: int, largest: int
    ) -> tuple[Region, int]:
        """The mean and number of the windows that agree, in `view` cut out at `size` pixels.

        OpenCV's own grouping rounds to whole pixels, which is too coarse in so small a patch.
        """
        patch = to_grey(view.cut(pixels, size))
        hits = np.array(
            self.classifier.detectMultiScale(
                patch, 1.1, minNeighbors=0, minSize=(smallest,) * 2, maxSize=(largest,) * 2
            )
        )
        if not len(hits):
            return view, 0
        sides = hits[:, 2]
        centres = hits[:, 0] + 1j * hits[:, 1] + sides * (0.5 + 0.5j)
        apart = np.abs(centres[:, None] - centres)
        agree = apart[apart.sum(axis=1).argmin()] < 0.2 * sides
        mean = Region(complex(centres[agree].mean()), float(sides[agree].mean()))
        return view.place(mean, size), int(agree.sum())
