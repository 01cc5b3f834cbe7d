"""Video and a first photo, beside the `fer` package.

That needs an environment of its own: pip install fer "opencv-contrib-python<5" "setuptools<80"
"""

import subprocess
from pathlib import Path

from benchmarks.speed.timing import command, timed
from facefold import Predictor
from facefold.datasets.demo import generate

FER_VIDEO = """
import sys, time, cv2
from fer.fer import FER

model, video, count = FER(), cv2.VideoCapture(sys.argv[1]), 0
started = time.perf_counter()
while (frame := video.read()[1]) is not None:
    model.detect_emotions(frame)
    count += 1
print(count / (time.perf_counter() - started))
"""
FER_PHOTO = """
import sys, cv2
from fer.fer import FER

print(FER().detect_emotions(cv2.imread(sys.argv[1])))
"""


def drawn_video():
    generate(Path("clips"), people=1, takes=1, frames=60, size=96, margin=0.5)
    return Path("clips/P01/happiness-1.mp4")


def run(bench):
    options = bench.options
    detectors = {"viola-jones": None} | ({"yunet": options.yunet} if options.yunet else {})
    (first_answers if bench.scale == 1 else videos)(bench, detectors)


def arguments(detector, weights):
    return ["--detector", detector, *(["--detector-weights", weights] if weights else [])]


def first_answers(bench, detectors):
    if not (photo := bench.options.photo):
        generate(Path("photos"), people=1, takes=1, size=224, margin=0.5)
        photo = Path("photos/P01/happiness-1.png")
    python, theirs = bench.options.fer_python, (None, None)
    if python:
        theirs = command(python, "-c", FER_PHOTO, photo, repeats=3)
    for name, weights in detectors.items():
        ours = command("facefold", "predict", photo, *arguments(name, weights), repeats=7)
        for what, own, other, unit in zip(("", ", memory"), ours, theirs, ("s", "MB"), strict=True):
            bench.show(f"First answer on a photo, {name}{what}", own, "`fer`", other, unit)


def videos(bench, detectors):
    video, theirs = bench.options.video or drawn_video(), None
    if python := bench.options.fer_python:
        done = subprocess.run([python, "-c", FER_VIDEO, video], capture_output=True, check=True)
        theirs = float(done.stdout.split()[-1])
    for name, weights in detectors.items():
        predictor = Predictor(detector=name, detector_weights=weights)
        count, seconds = timed(lambda p=predictor: sum(1 for _ in p.frames(video)), 5)
        bench.show(f"Video by `Predictor`, {name}", count / seconds, "`fer`", theirs, "frames/s")
        seconds = command("facefold", "predict", video, *arguments(name, weights), repeats=3)[0]
        what = f"Video by `facefold predict`, with start-up, {name}"
        bench.show(what, count / seconds, "`fer`, without start-up", theirs, "frames/s")
