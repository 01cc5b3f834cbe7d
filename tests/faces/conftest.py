import os
from pathlib import Path

import numpy as np
import pytest

from facefold.datasets.demo.people import invent_person
from facefold.datasets.demo.portrait import Shot, draw
from facefold.faces import load_detector


@pytest.fixture(scope="session")
def viola_jones():
    return load_detector("viola-jones")


@pytest.fixture(scope="session")
def yunet():
    if "FACEFOLD_YUNET" not in os.environ:
        pytest.skip("set FACEFOLD_YUNET to YuNet's weights")
    return load_detector("yunet", Path(os.environ["FACEFOLD_YUNET"]))


@pytest.fixture(scope="session")
def dlib():
    pytest.importorskip("dlib")
    if "FACEFOLD_LANDMARKS" not in os.environ:
        pytest.skip("set FACEFOLD_LANDMARKS to dlib's 68-landmark model")
    return load_detector("dlib", Path(os.environ["FACEFOLD_LANDMARKS"]))


@pytest.fixture(scope="session")
def scene():
    """A 400 x 200 picture of drawn people, each (person, x, y, size), centred on (x, y)."""
    portraits = {}

    def compose(*people, degrees=0, wall=200):
        pixels = np.full((200, 400, 3), wall, np.uint8)
        for number, x, y, size in people:
            key, border = (number, size, degrees), size // 4
            if key not in portraits:
                person = invent_person(number, np.random.default_rng([0, number]))
                shot = Shot(roll=np.radians(degrees))
                portraits[key] = draw(person, person.resting, shot, size, border)
            reach = size // 2 + border
            pixels[y - reach : y + reach, x - reach : x + reach] = portraits[key]
        return pixels

    return compose
