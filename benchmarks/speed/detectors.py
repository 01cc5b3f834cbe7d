"""Finding the face in photos of 562x762, as in KDEF, half of which show none from the front.

They are made from `--portraits`, a folder of square portraits such as the London set, or drawn.
"""

import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from facefold.datasets.cropping import hash_sources, prepare_faces
from facefold.datasets.demo import generate
from facefold.datasets.opening import open_raw
from facefold.settings.preparation import Preparation

WIDTH, HEIGHT, COUNT = 562, 762, 100


def enlarged(path):
    image = cv2.resize(cv2.imread(str(path)), (HEIGHT, HEIGHT), interpolation=cv2.INTER_CUBIC)
    left = (HEIGHT - WIDTH) // 2
    return cv2.cvtColor(image[:, left : left + WIDTH], cv2.COLOR_BGR2RGB)


def turned(photo):
    """Half of the face, widened, beside the backdrop: a profile, as far as a detector can tell."""
    columns = WIDTH / 2 + (np.arange(WIDTH) - WIDTH / 4) / 1.5
    return np.ascontiguousarray(photo[:, np.where(columns < WIDTH / 2, 0, columns).astype(int)])


def photos(folder):
    paths = sorted(path for path in folder.glob("*/*") if path.suffix in (".jpg", ".png"))
    fronts = [enlarged(path) for path in np.resize(paths, COUNT)]
    return fronts, list(map(turned, fronts))


def run(bench):
    if bench.scale > 1:
        return
    if not (folder := bench.options.portraits):
        generate(folder := Path("drawn"), people=3, takes=1, size=224, margin=0.5)
    fronts, profiles = photos(folder)
    for label, images in (("front", fronts), ("profile", profiles)):
        Path("photos", label).mkdir(parents=True)
        for number, photo in enumerate(images):
            cv2.imwrite(f"photos/{label}/{number}.jpg", photo[..., ::-1])
    cascade = cv2.CascadeClassifier(f"{cv2.data.haarcascades}haarcascade_frontalface_alt2.xml")

    def plain_cascade(photo):
        return len(cascade.detectMultiScale(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), 1.1, 3))

    detectors = {"viola-jones": (None, plain_cascade)}
    if weights := bench.options.yunet:
        network = cv2.FaceDetectorYN.create(str(weights), "", (WIDTH, HEIGHT))
        detectors["yunet"] = weights, lambda photo: network.detect(photo[..., ::-1])[1] is not None
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # Waiting threads would count as work.
    for name, (weights, plain) in detectors.items():
        found, ours = prepared(detector=name, detector_weights=weights and str(weights))
        reading = prepared(detector="none")[1]
        started = time.process_time()
        for photo in fronts[:5] + profiles[:5]:
            plain(photo)
        theirs = (time.process_time() - started) / 10
        what = f"CPU for finding a face by {name} (in {found} of {2 * COUNT} photos)"
        bench.show(what, 1000 * (ours - reading), "OpenCV on the whole photo", 1000 * theirs, "ms")
    cv2.setNumThreads(threads)


@cache
def prepared(**settings):
    """In how many photos a face is found, and the CPU seconds for each, with reading it."""
    preparation = Preparation(pattern="{label}/*", size=64, **settings)
    raw = open_raw(Path("photos"), preparation)
    sources, started = hash_sources(raw, raw.root), time.process_time()
    data = prepare_faces(raw, sources, preparation, Path(preparation.detector))
    return (data.manifest["status"] == "ok").sum(), (time.process_time() - started) / len(sources)
