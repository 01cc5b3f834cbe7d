"""Who is drawn: how each person looks, and their own way of making each expression."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

Colour = np.ndarray  # (3,) RGB from 0 to 255.


class Unit(IntEnum):
    """Action units, by their numbers in the Facial Action Coding System."""

    INNER_BROW_RAISER = 1
    OUTER_BROW_RAISER = 2
    BROW_LOWERER = 4
    UPPER_LID_RAISER = 5
    CHEEK_RAISER = 6
    LID_TIGHTENER = 7
    NOSE_WRINKLER = 9
    UPPER_LIP_RAISER = 10
    LIP_CORNER_PULLER = 12
    LIP_CORNER_DEPRESSOR = 15
    CHIN_RAISER = 17
    LIP_STRETCHER = 20
    LIP_TIGHTENER = 23
    LIPS_PART = 25
    JAW_DROP = 26


EXPRESSIONS: dict[str, tuple[int, ...]] = {
    "anger": (4, 5, 7, 23),
    "disgust": (4, 9, 10, 15, 17),
    "fear": (1, 2, 4, 5, 20, 25),
    "happiness": (6, 12, 25),
    "sadness": (1, 4, 15, 17),
    "surprise": (1, 2, 5, 26),
    "neutral": (),
}
SIMILAR = {
    "anger": "disgust",
    "disgust": "anger",
    "fear": "surprise",
    "happiness": "neutral",
    "sadness": "neutral",
    "surprise": "fear",
    "neutral": "sadness",
}

SKINS = np.array([(252, 221, 200), (238, 190, 152), (200, 144, 102), (142, 94, 66)])
HAIRS = np.array([(36, 30, 34), (74, 48, 36), (122, 78, 44), (168, 84, 44), (206, 164, 96)])
IRISES = np.array([(70, 44, 30), (104, 70, 38), (70, 104, 78), (70, 108, 148)])
BACKDROPS = np.array([(196, 218, 232), (204, 226, 206), (240, 224, 192), (222, 210, 234)])
HAIRCUTS = ("short", "long", "curly", "bob")


@dataclass(frozen=True)
class Person:
    """Lengths are fractions of the common crop's side."""

    tone: float  # From 0, the lightest skin, to 1.
    skin: Colour
    hair: Colour
    iris: Colour
    lips: Colour
    backdrop: Colour
    haircut: str
    parting: float
    hairline: float
    glasses: bool
    cheek_width: float
    jaw_width: float
    chin: float
    eye_width: float
    eye_opening: float
    eye_slant: float
    brow_height: float
    brow_arch: float
    brow_thickness: float
    nose_tip: float
    nose_width: float
    mouth_height: float
    mouth_width: float
    lip_thickness: float
    resting: np.ndarray  # (units,) activation of the face at rest.
    manner: dict[str, np.ndarray]  # What each expression adds to it.


def invent_person(number: int, rng: np.random.Generator) -> Person:
    """Skin and haircut go by `number`, so that even a few people differ plainly."""
    tone = (0.1 + number * 0.618) % 1  # Steps of the golden ratio spread evenly.
    skin = np.array([np.interp(tone, np.linspace(0, 1, len(SKINS)), tones) for tones in SKINS.T])
    choices = 2 if tone > 0.55 else None  # Darker skin goes with darker hair and eyes.
    return Person(
        tone=tone,
        skin=skin,
        hair=rng.choice(HAIRS[:choices]),
        iris=rng.choice(IRISES[:choices]),
        lips=skin * (0.88, rng.uniform(0.54, 0.68), 0.68),
        backdrop=rng.choice(BACKDROPS),
        haircut=HAIRCUTS[number % len(HAIRCUTS)],
        parting=rng.uniform(-0.22, 0.22),
        hairline=rng.uniform(0.0, 0.09),
        glasses=number % 3 == 2,
        cheek_width=rng.uniform(0.365, 0.42),
        jaw_width=rng.uniform(0.26, 0.38),
        chin=rng.uniform(0.97, 1.03),
        eye_width=rng.uniform(0.074, 0.09),
        eye_opening=rng.uniform(0.032, 0.044),
        eye_slant=rng.uniform(-0.003, 0.012),
        brow_height=rng.uniform(0.275, 0.305),
        brow_arch=rng.uniform(0.015, 0.04),
        brow_thickness=rng.uniform(0.022, 0.04),
        nose_tip=rng.uniform(0.59, 0.635),
        nose_width=rng.uniform(0.06, 0.09),
        mouth_height=rng.uniform(0.755, 0.79),
        mouth_width=rng.uniform(0.12, 0.155),
        lip_thickness=rng.uniform(0.018, 0.034),
        resting=rng.uniform(0, 0.12, len(Unit)),
        manner={label: _manner(label, rng) for label in EXPRESSIONS},
    )


def _manner(label: str, rng: np.random.Generator) -> np.ndarray:
    """Some of an expression's units strongly, some faintly, blended with a similar expression.

    So one person's fear can look like another's surprise, which is what makes new faces hard.
    """
    blend = rng.uniform(0, 0.5)
    own, other = (np.isin(list(Unit), EXPRESSIONS[name]) for name in (label, SIMILAR[label]))
    return ((1 - blend) * own + blend * other) * rng.uniform(0.5, 1.5, len(Unit))
