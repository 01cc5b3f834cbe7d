"""Draws one face. x runs from the face's midline and y from the top of the common crop."""

import cmath
from dataclasses import dataclass

import numpy as np

from facefold.datasets.demo.canvas import Canvas, between, bezier, curve, ellipse, mirrored
from facefold.datasets.demo.people import Person, Unit
from facefold.faces.crop import EYE_DISTANCE, EYE_HEIGHT

INK, WHITE, THROAT, TONGUE = (44, 30, 32), (246, 242, 238), (72, 26, 34), (190, 92, 98)
SHADOW = np.array([0.62, 0.52, 0.5])  # Skin in shadow turns redder, not only darker.


@dataclass(frozen=True)
class Shot:
    """Pose and lighting."""

    shift: complex = 0
    zoom: float = 1
    roll: float = 0  # Radians.
    turn: float = 0  # How far the features slide sideways on the head.
    exposure: float = 0.98
    side_light: float = 0

    def varied(self, rng: np.random.Generator, amount: float) -> "Shot":
        return Shot(
            shift=self.shift + amount * complex(*rng.normal(0, 0.01, 2)),
            zoom=self.zoom + amount * rng.normal(0, 0.015),
            roll=self.roll + amount * rng.normal(0, 0.04),
            turn=self.turn + amount * rng.normal(0, 0.01),
            exposure=self.exposure + amount * rng.uniform(-0.04, 0.04),
            side_light=self.side_light + amount * rng.uniform(-0.08, 0.08),
        )


def draw(person: Person, activation: np.ndarray, shot: Shot, size: int, border: int) -> np.ndarray:
    """uint8 RGB: the common crop at `size` pixels, with `border` more on every side."""
    side = size + 2 * border
    unit = cmath.rect(size * shot.zoom, shot.roll)
    canvas = Canvas(side, side * (0.5 + 0.5j) + (shot.shift - 0.5j) * unit, unit)
    _Portrait(canvas, person, dict(zip(Unit, activation.tolist(), strict=True)), shot.turn).paint()
    light = shot.exposure + shot.side_light * np.linspace(-1, 1, side, dtype=np.float32)
    return (canvas.finish() * light[:, None]).clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class _Portrait:
    canvas: Canvas
    person: Person
    units: dict[Unit, float]
    turn: float

    def paint(self) -> None:
        self._body()
        self._skin()
        self._creases()
        self._nose()
        self._mouth()
        self._eyes()
        self._brows()
        self._fringe()
        if self.person.glasses:
            self._glasses()

    def _moved(self, **effects: complex) -> complex:
        """The sum of what the named action units do, each by how active it is."""
        return sum(self.units[Unit[name.upper()]] * effect for name, effect in effects.items())

    def _both(self, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return right + self.turn, mirrored(right) + self.turn

    def _shaded(self, depth: float) -> np.ndarray:
        return self.person.skin * (1 + depth * (SHADOW - 1))

    def _body(self) -> None:
        canvas, person = self.canvas, self.person
        width = person.cheek_width
        canvas.flood(person.backdrop)
        canvas.fill(ellipse(0.22j, width + 0.05, 0.44), person.hair * 0.85)
        if person.haircut == "curly":
            for angle in np.linspace(-3.4, 0.26, 12):
                canvas.fill(ellipse(0.24j + cmath.rect(width + 0.02, angle), 0.12), person.hair)
        elif person.haircut != "short":
            end = 1.25j if person.haircut == "long" else 0.88j
            fall = bezier(-0.24j, 0.62 - 0.26j, width + 0.2 + 0.8 * end, width + 0.04 + end)
            canvas.fill(between(fall, mirrored(fall)), person.hair * 0.85)
        canvas.fill(ellipse(1.75j, 0.82, 0.66), person.backdrop[::-1] * 0.55)
        canvas.fill(ellipse(0.96j, 0.23, 0.3), self._shaded(0.6))
        if person.haircut in ("short", "curly"):
            for ear in (width + 0.01 + 0.5j, -width - 0.01 + 0.5j):
                canvas.fill(ellipse(ear, 0.05, 0.1), self._shaded(0.3))
                canvas.fill(ellipse(ear, 0.028, 0.06), self._shaded(0.65))

    def _skin(self) -> None:
        canvas, person = self.canvas, self.person
        cheek, chin = person.cheek_width + 0.45j, 1j * person.chin + self._moved(jaw_drop=0.05j)
        half = np.concatenate(
            [
                bezier(-0.1j, 0.3 - 0.1j, cheek - 0.35j, cheek),
                bezier(cheek, cheek + 0.3j, chin + 0.75 * person.jaw_width, chin),
            ]
        )
        outline = between(half, mirrored(half))
        blush = 0.23 + 0.6j + self._moved(cheek_raiser=-0.04j)
        with canvas.inside(outline):
            canvas.flood(self._shaded(0.5))
            canvas.fill(outline.real * 0.9 + 0.97j * outline.imag + self.turn, person.skin)
            for shape, colour in (
                (ellipse(0.175 + 0.375j, 0.115, 0.06), self._shaded(0.75)),
                (ellipse(blush, 0.08, 0.055), person.skin * (1.03, 0.94, 0.94)),
                (ellipse(0.07 + 0.55j, 0.018, 0.08), self._shaded(0.4)),
            ):
                for placed in self._both(shape):
                    canvas.fill(placed, colour)
            canvas.fill(ellipse(self.turn + 0.47j, 0.03, 0.14), person.skin * 1.1)
            tip = self.turn + 1j * person.nose_tip
            canvas.fill(ellipse(tip + 0.025j, person.nose_width, 0.022), self._shaded(0.7))
            canvas.soften(0.025)

    def _creases(self) -> None:
        corner = self._mouth_corner()
        wing = self.person.nose_width + 0.025 + 1j * (self.person.nose_tip - 0.02)
        fold = curve(wing, (wing + corner) / 2 + 0.04, corner + 0.04 + 0.01j)
        brow = 1j * self.person.brow_height
        for line, depth in (
            (fold, self._moved(lip_corner_puller=0.6, upper_lip_raiser=0.7, lip_stretcher=0.3)),
            (curve(0.025 + brow, 0.02 + 0.33j, 0.03 + 0.37j), self._moved(brow_lowerer=0.8)),
            (curve(0.01 + 0.44j, 0.04 + 0.45j, 0.07 + 0.49j), self._moved(nose_wrinkler=0.9)),
            (curve(-0.1 + 0.16j, 0.05 + 0.15j, 0.2 + 0.17j), self._moved(outer_brow_raiser=0.4)),
            (curve(-0.05 + 0.9j, 0.89j, 0.05 + 0.9j), self._moved(chin_raiser=0.6)),
        ):
            if depth.real > 0.18:
                for placed in self._both(line):
                    self.canvas.stroke(placed, 0.011, self._shaded(depth.real))

    def _nose(self) -> None:
        width = self.person.nose_width
        tip = 1j * self.person.nose_tip + self._moved(nose_wrinkler=-0.015j)
        wing = tip + width + self._moved(nose_wrinkler=0.008 - 0.012j)
        for line in self._both(curve(wing - 0.014 - 0.04j, wing - 0.01j, wing - 0.014 + 0.012j)):
            self.canvas.stroke(line, 0.009, self._shaded(0.75))
        for nostril in self._both(ellipse(tip + 0.55 * width + 0.012j, 0.02, 0.008)):
            self.canvas.fill(nostril, self._shaded(1.3))

    def _mouth_corner(self) -> complex:
        return complex(self.person.mouth_width, self.person.mouth_height) + self._moved(
            lip_corner_puller=0.05 - 0.075j,
            lip_corner_depressor=0.035j,
            lip_stretcher=0.045 + 0.025j,
            lip_tightener=-0.025,
            jaw_drop=-0.035 + 0.035j,
        )

    def _mouth(self) -> None:
        canvas, person = self.canvas, self.person
        corner = self._mouth_corner()
        top = 1j * person.mouth_height + self._moved(
            upper_lip_raiser=-0.035j, chin_raiser=-0.012j, lips_part=-0.012j, jaw_drop=-0.02j
        )
        gap = self._moved(
            upper_lip_raiser=0.03, lips_part=0.075, jaw_drop=0.15, lip_tightener=-0.03
        )
        opening = max(gap.real - 0.03, 0)
        across = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 25))
        # A dropped jaw rounds the lips from a parabola into an ellipse.
        bulge = (1 - across**2) ** (1 - 0.4 * self.units[Unit.JAW_DROP])
        upper, lower = (
            self.turn + corner.real * across + 1j * (corner.imag + (y - corner.imag) * bulge)
            for y in (top.imag, top.imag + opening)
        )
        lip = 1j * bulge * person.lip_thickness * (1 + self._moved(lip_tightener=-0.55))
        bow = 1 - 0.3 * np.exp(-((across / 0.16) ** 2))
        canvas.fill(between(upper - lip * bow, lower), person.lips * 0.9)
        canvas.fill(between(lower, lower + 1.3 * lip), person.lips)
        if opening > 0.008:
            with canvas.inside(between(upper, lower)):
                canvas.flood(THROAT)
                canvas.fill(ellipse(self.turn + top + 0.125j, 0.07, 0.04), TONGUE)
                canvas.fill(between(upper - 0.01j, upper + 0.032j)[4:-4], WHITE)
        canvas.stroke(upper, 0.009, person.lips * 0.45, taper=0.2)

    def _eyes(self) -> None:
        canvas, person = self.canvas, self.person
        centre = complex(EYE_DISTANCE / 2, EYE_HEIGHT)
        reach = person.eye_width - 1j * person.eye_slant
        lift = self._moved(
            upper_lid_raiser=0.55, lid_tightener=-0.4, nose_wrinkler=-0.3, brow_lowerer=-0.15
        )
        squint = self._moved(cheek_raiser=0.8, lid_tightener=0.6, nose_wrinkler=0.4)
        inner, outer = centre - reach + 0.005j, centre + reach + 0.005j
        uppers = curve(inner, centre - 0.008 - 1j * person.eye_opening * (1 + lift), outer)
        lowers = curve(inner, centre + 0.8j * person.eye_opening * (1 - squint), outer)
        pupils = (self.turn + centre, self.turn - centre.conjugate())
        for upper, lower, pupil in zip(self._both(uppers), self._both(lowers), pupils, strict=True):
            with canvas.inside(between(upper, lower)):
                canvas.flood(np.minimum(WHITE, person.skin.mean() + 70))
                canvas.fill(ellipse(pupil, 0.04), person.iris * 0.6)
                canvas.fill(ellipse(pupil, 0.033), person.iris)
                canvas.fill(ellipse(pupil, 0.018), INK)
                canvas.fill(ellipse(pupil + 0.013 - 0.013j, 0.006), WHITE)
            canvas.stroke(lower, 0.004, self._shaded(0.9))
            canvas.stroke(upper, 0.014, INK, taper=0.5)

    def _brows(self) -> None:
        level, arch = 1j * self.person.brow_height, 1j * self.person.brow_arch
        inner = self._moved(inner_brow_raiser=-0.09j, brow_lowerer=-0.02 + 0.042j)
        middle = self._moved(
            inner_brow_raiser=-0.02j, outer_brow_raiser=-0.045j, brow_lowerer=0.025j
        )
        outer = self._moved(outer_brow_raiser=-0.045j)
        brow = curve(0.08 + inner, 0.2 + middle - arch, 0.305 + 0.008j + outer) + level
        for line in self._both(brow):
            self.canvas.stroke(line, self.person.brow_thickness, self.person.hair * 0.7, taper=0.55)

    def _fringe(self) -> None:
        person = self.person
        parting = complex(person.parting, person.hairline - 0.02)
        for side, shine in ((1, 1.0), (-1, 1.1)):
            temple = side * (person.cheek_width + 0.012) + 0.42j
            edge = bezier(parting, parting + 0.1 * side + 0.1j, temple - 0.05 * side - 0.3j, temple)
            top = person.parting / 2 - 0.2j
            crown = bezier(top, top + 0.3 * side, temple + 0.08 * side - 0.45j, temple)
            self.canvas.fill(between(edge, crown), person.hair * shine)
            for depth in (0.25, 0.55):
                strand = (edge + depth * (crown - edge))[2:-4]
                self.canvas.stroke(strand, 0.01, person.hair * 1.2 + 8, taper=1)

    def _glasses(self) -> None:
        centre = complex(EYE_DISTANCE / 2, EYE_HEIGHT + 0.012)
        rim = ellipse(centre, 0.132, 0.102)
        bridge = curve(-0.055 + 0.39j, 0.375j, 0.055 + 0.39j)
        arm = curve(0.315 + 0.39j, 0.34 + 0.385j, self.person.cheek_width + 0.38j)
        for line in (np.append(rim, rim[:2]), bridge, arm):
            for placed in self._both(line):
                self.canvas.stroke(placed, 0.008, (84, 66, 70), taper=0)
