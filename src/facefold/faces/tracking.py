"""All faces of a video, frame by frame, each under a number of its own."""

from itertools import count

import cv2
import numpy as np

from facefold.faces.crop import Face
from facefold.faces.detector import SAME_FACE, Detector, WholeImage
from facefold.faces.following import may_have_moved
from facefold.faces.region import Region, to_grey
from facefold.faces.scanning import Scanner
from facefold.faces.track import MATCHING, Track

SIGHTINGS = 3  # Frames in a row that confirm a face of which the detector is not sure.
THUMBNAIL = 64  # Pixels across.
CUT_DIFFERENCE, CUT_CORRELATION = 12, 0.6


class FaceTracker:
    """Feed it the frames of one video in order. Results depend on their times, not on the clock."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._numbers = count(1)
        self._tracks: list[Track] = []
        self._shape: tuple[int, ...] = ()
        self._thumbnail = np.empty(0, np.float32)
        self._time = 0.0

    def update(self, pixels: np.ndarray, time: float) -> list[tuple[int, Face]]:
        """Track numbers, from 1, and faces in the uint8 (H, W[, 3]) frame at `time` seconds."""
        if isinstance(self._detector, WholeImage):
            return [(1, face) for face in self._detector.detect(pixels)]
        thumbnail = _thumbnail(pixels)
        if pixels.shape != self._shape or time < self._time or _is_cut(self._thumbnail, thumbnail):
            self._tracks, self._scanner = [], Scanner(self._detector, pixels, thumbnail)
        self._shape, self._thumbnail, self._time = pixels.shape, thumbnail, time

        present = self._follow(pixels, time)
        missing = not present or len(present) < len(self._tracks)
        known = [track.region for track in present]
        candidates = self._scanner.candidates(pixels, thumbnail, time, known, missing)
        unknown = [region for region in candidates if not _taken(region, present)]
        for face in self._detector.confirm(pixels, unknown):
            if not _taken(face.region(), present):
                present.append(self._adopt(pixels, face, time, present))

        shown = []
        for track in present:
            if track.score >= self._detector.sure or track.sightings >= SIGHTINGS:
                track.number = track.number or next(self._numbers)
            if track.number:
                shown.append((track.number, track.show(time)))
        return sorted(shown, key=lambda pair: pair[0])

    def _follow(self, pixels: np.ndarray, time: float) -> list[Track]:
        """Move the tracks, drop those that have ended, and return those in view."""
        for track in self._tracks:
            track.follow(pixels)
        present: list[Track] = []
        # Where two people cross, the one in front matches better and so keeps the face.
        for track in sorted(self._tracks, key=lambda track: -track.match):
            if _taken(track.region, present):
                track.match = 0
                track.miss(time)
            elif track.wants_look(time):
                face = self._detector.near(pixels, track.region)
                if face and track.match < MATCHING:  # It may have been turned since the last frame.
                    face = self._detector.upright(pixels, face)
                if face and not _taken(face.region(), present):
                    track.sight(pixels, face, time)
                else:
                    track.miss(time)
            if track.visible(time):
                present.append(track)
        self._tracks = [track for track in self._tracks if not track.forgotten(time)]
        return present

    def _adopt(self, pixels: np.ndarray, face: Face, time: float, present: list[Track]) -> Track:
        """The nearest missing person whose face this can be, or else a new track."""
        region = face.region()
        lost = [t for t in self._tracks if t not in present and may_have_moved(t.region, region)]
        if track := min(lost, key=lambda track: track.region.distance(region), default=None):
            track.match = 0
            track.sight(pixels, face, time)
        else:
            self._tracks.append(track := Track(pixels, face, time))
        return track


def _taken(region: Region, tracks: list[Track]) -> bool:
    return any(region.distance(track.region) < SAME_FACE for track in tracks)


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    size = (THUMBNAIL, max(1, round(THUMBNAIL * pixels.shape[0] / pixels.shape[1])))
    return to_grey(cv2.resize(pixels, size)).astype(np.float32)


def _is_cut(before: np.ndarray, now: np.ndarray) -> bool:
    """Much has changed, and not as a change of exposure or a small movement would change it."""
    if cv2.norm(before, now, cv2.NORM_L1) < CUT_DIFFERENCE * now.size:
        return False
    return cv2.matchTemplate(before, now, cv2.TM_CCOEFF_NORMED).item() < CUT_CORRELATION
