"""Each molecule's best trial, kept up to date without reading a finished trial twice."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, field

from optuna.trial import FrozenTrial, TrialState


def violation(trial: FrozenTrial) -> float:
    """How far the trial breaks its constraints, summed. It is 0 where Optuna calls it feasible."""
    return sum(value for value in trial.constraints.values() if value > 0)


@dataclass(frozen=True)
class Bests:
    """A summary of a study's trials. Immutable, so that threads share it without a lock."""

    leaders: tuple[FrozenTrial, ...] = ()  # The best of all, in order.
    by_molecule: dict[int, FrozenTrial] = field(default_factory=dict)
    seen: int = 0
    unfinished: tuple[int, ...] = ()

    def updated(
        self, trials: Sequence[FrozenTrial], sign: int, population: int, keep: int
    ) -> "Bests":
        """The summary of `trials`, which are all of a study's, whatever was summarised before.

        `sign` times a value is to be minimised. At most `keep` leaders are kept.
        """
        known = self if self._summarises_start_of(trials) else Bests()

        def rank(trial: FrozenTrial) -> tuple[float, float, int]:
            # The number breaks ties, so the order in which trials finished does not matter.
            return violation(trial), sign * trial.values[0], trial.number

        leaders, by_molecule, unfinished = list(known.leaders), dict(known.by_molecule), []
        for number in (*known.unfinished, *range(known.seen, len(trials))):
            trial = trials[number]
            if trial.state == TrialState.COMPLETE:
                molecule = number % population
                by_molecule[molecule] = min(trial, by_molecule.get(molecule, trial), key=rank)
                insort(leaders, trial, key=rank)
                del leaders[keep:]
            elif not trial.state.is_finished():
                unfinished.append(number)
        return Bests(tuple(leaders), by_molecule, len(trials), tuple(unfinished))

    def _summarises_start_of(self, trials: Sequence[FrozenTrial]) -> bool:
        # Names and ids repeat between storages, but a finished trial's object is one study's own.
        return (
            bool(self.leaders)
            and self.seen <= len(trials)
            and trials[self.leaders[0].number] is self.leaders[0]
        )
