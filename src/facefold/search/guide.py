"""Guided KGMO: which of a molecule's moves to take, by what the trials so far suggest."""

from collections.abc import Sequence

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState
from scipy.spatial.distance import cdist
from scipy.special import erfcx, log_ndtr

from facefold.search.bests import violation
from facefold.search.moves import Moves
from facefold.search.surrogate import Surrogate
from facefold.search.unit import Numeric, to_unit

ROUNDS = 4  # Of judging moves; all but the first judge mixtures.
BOLDNESS = 0.5  # Expected improvement takes this share of the surrogate's deviation.
KNEE = 3.0  # From this many medians above the least, losses count by their logarithm.
# A trial without a value stands in as the worst, with this noise: one failure among good trials
# is then ignored, and several in one region are believed.
DOUBT = 0.1
_MOST_CROSSED = 0.6  # The share of a mixture's coordinates that it takes from other moves.
_OUTLIER = 30  # In medians.
_USUAL_GAP = 1 / 3  # Between two random coordinates.


def pick(
    moves: Moves, trials: Sequence[FrozenTrial], sign: int, rng: np.random.Generator
) -> list[int]:
    """For each parameter, the move to take it from. `sign` times a value is to be minimised.

    The equations draw each coordinate by itself, so a mixture of moves is a move too. The most
    promising one is crossed with the others for a few rounds, which reaches further in many
    dimensions than drawing more of them.
    """
    coordinates = moves.coordinates()
    count, dimensions = coordinates.shape
    guide = _Guide(moves, [trial for trial in trials if trial.params], sign)
    mixtures = np.arange(count).repeat(dimensions).reshape(count, dimensions)
    for _ in range(min(ROUNDS, dimensions)):
        promise = guide.promise(np.take_along_axis(coordinates, mixtures, axis=0))
        best = mixtures[promise.argmax()]
        crossed = rng.random(mixtures.shape) < rng.uniform(0, _MOST_CROSSED, (count, 1))
        mixtures = np.where(crossed, rng.integers(count, size=mixtures.shape), best)
        mixtures[0] = best
    return best.tolist()


class _Guide:
    """The surrogates of one proposal: one for the objective, and one for each broken constraint."""

    def __init__(self, moves: Moves, trials: Sequence[FrozenTrial], sign: int) -> None:
        space = moves.space
        self._is_choice = np.array([isinstance(d, CategoricalDistribution) for d in space.values()])
        self._tried = np.array([[_coordinate(t, *item) for item in space.items()] for t in trials])
        # One that is running or has failed may lack parameters that it had not yet asked for.
        self._whole = self._tried[[trial.state == TrialState.COMPLETE for trial in trials]]
        self._choices = [np.unique(own) for own in self._tried.T[self._is_choice]]
        self._points = self._encoded(self._tried)
        self._objective = _objective(self._points, trials, sign)
        self._constraints = _constraints(self._points, trials)

    def promise(self, moves: np.ndarray) -> np.ndarray:
        """The logarithm of the expected improvement, times the chance of being feasible.

        It is -inf for a repeat. Where no move is likely to be feasible, only that chance counts.
        """
        points = self._encoded(self._without_inactive(moves))
        promise = np.zeros(len(points))
        if self._objective:
            surrogate, best = self._objective
            mean, deviation = surrogate.predict(points)
            promise += _log_improvement(best - mean, BOLDNESS * deviation)
        is_new = cdist(points, self._points).min(axis=1) > 1e-12
        chance = np.where(is_new, 0, -np.inf)
        for surrogate in self._constraints:
            mean, deviation = surrogate.predict(points)
            chance += log_ndtr(-mean / deviation)
        # The gains beyond a constraint can be so large that they would outweigh any small chance.
        likely = chance > np.log(0.5)
        return np.where(likely, promise + chance, -np.inf) if likely.any() else chance

    def _without_inactive(self, moves: np.ndarray) -> np.ndarray:
        """In a conditional space, a move is taken to lack what the trial most like it lacks."""
        lacks = np.isnan(self._whole)
        if not lacks.any():
            return moves
        distance = np.zeros((len(moves), len(self._whole)))
        for column, is_choice in enumerate(self._is_choice):
            gap = np.abs(moves[:, column, None] - self._whole[:, column])
            if is_choice:  # Conditions hang on choices far more often than on numbers.
                distance += len(self._is_choice) * (gap > 0)
            else:
                distance += np.nan_to_num(gap, nan=_USUAL_GAP)
        return np.where(lacks[distance.argmin(axis=1)], np.nan, moves)

    def _encoded(self, rows: np.ndarray) -> np.ndarray:
        """A column for each number and each tried choice. An absent number is in the middle."""
        numbers = rows[:, ~self._is_choice]
        columns = [np.where(np.isnan(numbers), 0.5, numbers)]
        for chosen, choices in zip(rows.T[self._is_choice], self._choices, strict=True):
            columns.append(_USUAL_GAP * (chosen[:, None] == choices))
        return np.hstack(columns)


def _coordinate(trial: FrozenTrial, name: str, distribution: BaseDistribution) -> float:
    """NaN where the trial lacks the parameter."""
    own = trial.distributions.get(name)
    if isinstance(own, Numeric) and isinstance(distribution, Numeric):
        return to_unit(trial.params[name], distribution)
    return distribution.to_internal_repr(trial.params[name]) if own == distribution else np.nan


def _objective(
    points: np.ndarray, trials: Sequence[FrozenTrial], sign: int
) -> tuple[Surrogate, float] | None:
    """The surrogate, and the best feasible value on its scale. None while there is none."""
    losses = np.array(
        [sign * t.values[0] if t.state == TrialState.COMPLETE else np.inf for t in trials]
    )
    known = losses < np.inf
    feasible = known & np.array([violation(trial) == 0 for trial in trials])
    if not feasible.any():
        return None
    losses = np.clip(losses, -1e300, 1e300)
    values = np.empty(len(trials))
    values[known] = np.log1p(_in_medians(losses[known] - losses[known].min()) / KNEE)
    values[~known] = values[known].max() or 1.0
    return Surrogate(points, values, DOUBT * ~known), values[feasible].min()


def _constraints(points: np.ndarray, trials: Sequence[FrozenTrial]) -> list[Surrogate]:
    stated = [trial.constraints for trial in trials]
    broken = {key for own in stated for key, value in own.items() if value > 0}
    surrogates = []
    for key in sorted(broken):
        rows = [row for row, own in enumerate(stated) if key in own]
        values = _in_medians(np.array([stated[row][key] for row in rows], float))
        if values.min() == 0:  # A flag or a hinge: 0 means met, and not on the brink.
            values[values == 0] = -0.5
        surrogates.append(Surrogate(points[rows], np.arcsinh(values), np.zeros(len(rows))))
    return surrogates


def _in_medians(values: np.ndarray) -> np.ndarray:
    """On a scale that no outlier can stretch, and that ties at zero cannot shrink."""
    sizes = np.sort(np.abs(values[np.isfinite(values) & (values != 0)]))
    median = sizes[(len(sizes) - 1) // 2] if len(sizes) else 1.0
    with np.errstate(over="ignore"):
        return np.clip(values / median, -_OUTLIER, _OUTLIER)


def _log_improvement(gain: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """log E[max(0, N(gain, deviation))], without underflow far below zero."""
    z = np.minimum(np.abs(gain) / deviation, 1e5)
    log_tail = np.log(1 / np.sqrt(2 * np.pi) - z * erfcx(z / np.sqrt(2)) / 2) - z**2 / 2
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log(np.maximum(gain, 0)), np.log(deviation) + log_tail)
