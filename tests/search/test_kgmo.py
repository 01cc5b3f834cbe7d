from dataclasses import replace

import numpy as np
import pytest

from facefold.search.kgmo import GASES, Gas, reflect


def drift(gas, generation, count=20_000):
    """Steps of molecules at rest on both bests, which only the thermal term can move."""
    centre = np.full((count, 1), 0.5)
    return gas.move(generation, centre, 0 * centre, centre, centre, np.random.default_rng(0)) - 0.5


def test_move_follows_the_velocity_equation():
    gas = Gas("printed", population=5, inertia=0.8, social=1, cognitive=3, speed_limit=1)
    x, v, own, best = np.array([[0.5, 0.4], [0.1, -0.05], [0.45, 0.42], [0.7, 0.3]])
    r1, r2 = np.random.default_rng(1).random((2, 2))
    expected = x + 0.95**3 * 0.8 * v + r1 * (best - x) + 3 * r2 * (own - x)
    assert gas.move(3, x, v, own, best, np.random.default_rng(1)) == pytest.approx(expected)


def test_speed_is_limited_in_both_directions():
    gas = replace(GASES["printed"], speed_limit=0.1)
    x = np.full((1000, 2), 0.5)
    moved = gas.move(2, x, np.array([5.0, -5.0]), x, x, np.random.default_rng(0))
    assert moved.min(axis=0) == pytest.approx([0.55, 0.4], abs=1e-3)
    assert moved.max(axis=0) == pytest.approx([0.6, 0.45], abs=1e-3)


def test_walls_reflect_any_number_of_times():
    outside = np.array([-0.2, 0, 0.3, 1, 1.25, 2.5, -3.1])
    assert reflect(outside) == pytest.approx([0.2, 0, 0.3, 1, 0.75, 0.5, 0.9])


def test_printed_term_is_the_energy_lost_in_cooling():
    gas = replace(GASES["printed"], population=10, mass=0.5)
    before, after = (1.5 * 10 * 1.38e-23 * 0.95**generation for generation in (3, 4))
    assert drift(gas, 4, count=3) / np.sqrt(2 * (before - after) / 0.5) == pytest.approx(1, 1e-3)


def test_scaled_term_has_no_favoured_direction_and_shrinks_with_the_root_of_temperature():
    gas = GASES["scaled"]
    hot, cold = drift(gas, 2), drift(gas, 42)
    hit = hot != 0
    assert hit.mean() == pytest.approx(gas.collision_rate, rel=0.1)
    assert (hot[hit] > 0).mean() == pytest.approx(0.5, abs=0.05)
    assert np.median(cold[hit] / hot[hit]) == pytest.approx(0.95**20)


@pytest.mark.parametrize(("thermal", "reached"), [("printed", 3), ("scaled", 6)])
def test_only_heat_reaches_a_choice_that_no_guide_holds(thermal, reached):
    rng = np.random.default_rng(0)
    counts = np.bincount(GASES[thermal].choose(1, 0, 1, 2, 6, 500, rng))
    assert np.count_nonzero(counts) == reached
    assert counts.argmax() == 2
