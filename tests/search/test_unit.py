import numpy as np
import pytest
from optuna.distributions import FloatDistribution, IntDistribution

from facefold.search.unit import from_unit, to_unit


@pytest.mark.parametrize(
    "distribution",
    [
        FloatDistribution(-3, 7),
        FloatDistribution(1e-7, 0.3, log=True),
        FloatDistribution(-10.2, 10.2, step=0.1),
        IntDistribution(-9, 9, step=3),
        IntDistribution(1, 1000, log=True),
    ],
)
def test_every_coordinate_gives_a_value_that_optuna_accepts_and_that_maps_back(distribution):
    for coordinate in np.linspace(0, 1, 101).tolist():
        for dither in (0, 0.5, 0.999):
            value = from_unit(coordinate, distribution, dither)
            assert distribution._contains(value)
            assert type(value) is type(distribution.low)
            assert from_unit(to_unit(value, distribution), distribution) == pytest.approx(value)


def test_the_ends_of_a_grid_are_as_likely_as_its_middle():
    values = [from_unit((i + 0.5) / 400, IntDistribution(0, 3)) for i in range(400)]
    assert np.bincount(values).tolist() == [100] * 4


def test_dither_keeps_a_small_move_on_average():
    grid = IntDistribution(0, 9)
    values = [from_unit(to_unit(4, grid) + 0.02, grid, (i + 0.5) / 100) for i in range(100)]
    assert np.mean(values) == pytest.approx(4.2)


def test_log_ranges_are_even_in_the_exponent_and_outside_values_land_on_a_wall():
    rate = FloatDistribution(1e-5, 1e-1, log=True)
    assert [to_unit(value, rate) for value in (0, 1e-3, 5)] == pytest.approx([0, 0.5, 1])
