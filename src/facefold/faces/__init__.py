"""Finding faces, and cutting them out in one common framing. Loads only NumPy and OpenCV."""

from facefold.faces.crop import Face, crop_face
from facefold.faces.detector import Detector
from facefold.faces.following import follow_largest
from facefold.faces.loading import DETECTORS, best_detector, load_detector

__all__ = [
    "DETECTORS",
    "Detector",
    "Face",
    "best_detector",
    "crop_face",
    "follow_largest",
    "load_detector",
]
