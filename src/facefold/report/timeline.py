"""How each face's probabilities run through a video."""

from collections import Counter
from pathlib import Path

import numpy as np

from facefold.errors import UserError
from facefold.inference.annotation import colour
from facefold.inference.predictor import Moment
from facefold.outputs import DRAWN, writing

_MOST_FACES, _MOST_STEPS = 8, 1024
_ABSENT = 0.5  # Seconds without a face that leave a gap.


class Timeline:
    """Sums over steps of time that double as the video grows, so that memory does not."""

    def __init__(self, path: Path, labels: list[str]) -> None:
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise UserError(f"A timeline is saved as .png, .svg or .pdf; rename {path}.")
        self.path, self.labels = path, labels
        self._step, self._end = 0.02, 0.0
        self._sums: dict[tuple[int, int], np.ndarray] = {}

    def add(self, moment: Moment) -> None:
        self._end = moment.time
        while moment.time > _MOST_STEPS * self._step:
            finer, self._sums, self._step = self._sums, {}, 2 * self._step
            for (track, step), total in finer.items():
                self._count(track, step // 2, total)
        for face in moment.faces:
            values = np.array(list(face.probabilities.values()))
            self._count(face.track, int(moment.time / self._step), values)

    def save(self, title: str) -> None:
        """A panel for each of the faces that were seen longest."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        lengths = Counter(track for track, _ in self._sums)
        tracks = sorted(track for track, _ in lengths.most_common(_MOST_FACES))
        with rc_context({"text.parse_math": False}):
            figure = Figure((10, 1.2 + 1.5 * max(1, len(tracks))), layout="constrained")
            panels = figure.subplots(max(1, len(tracks)), sharex=True, squeeze=False)[:, 0]
            inks = [colour(self.labels, label) for label in self.labels]
            for track, panel in zip(tracks, panels, strict=False):
                for times, shares in self._stretches(track):
                    bands = panel.stackplot(times, shares.T, colors=inks, linewidth=0)
                panel.set(ylabel=f"face {track}", ylim=(0, 1), yticks=[0, 0.5, 1])
            panels[-1].set(xlabel="seconds", xlim=(0, self._end + self._step))
            if tracks:
                figure.legend(
                    bands, self.labels, loc="outside lower center", ncols=8, frameon=False
                )
            extent = f"{len(tracks)} of {len(lengths)} faces" if len(lengths) > len(tracks) else ""
            figure.suptitle(": ".join(filter(None, [title, extent if tracks else "no face"])))
            with writing(self.path) as draft:
                figure.savefig(draft, dpi=130, metadata={"Creator": DRAWN})

    def _count(self, track: int, step: int, values: np.ndarray) -> None:
        self._sums[track, step] = self._sums.get((track, step), 0) + values

    def _stretches(self, track: int) -> list[tuple[np.ndarray, np.ndarray]]:
        steps = np.array(sorted(step for own, step in self._sums if own == track))
        sums = np.array([self._sums[track, step] for step in steps])
        strides = np.diff(steps)
        usual = np.median(strides) if len(strides) else 1
        gaps = np.flatnonzero(strides > max(_ABSENT / self._step, 2 * usual)) + 1
        times, shares = (steps + 0.5) * self._step, sums / sums.sum(1, keepdims=True)
        return list(zip(np.split(times, gaps), np.split(shares, gaps), strict=True))
