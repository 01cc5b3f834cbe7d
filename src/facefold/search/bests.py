"""Each molecule's best trial, kept up to date without reading a finished trial twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState


@dataclass(frozen=True)
class Bests:
    """A summary of a study's trials. Immutable, so that threads share it without a lock."""

    overall: FrozenTrial | None = None
    by_molecule: dict[int, FrozenTrial] = field(default_factory=dict)
    seen: int = 0
    unfinished: tuple[int, ...] = ()

    def updated(
        self, trials: Sequence[FrozenTrial], direction: StudyDirection, population: int
    ) -> "Bests":
        """The summary of `trials`, which are all of a study's, whatever was summarised before."""
        known = self if self._summarises_start_of(trials) else Bests()
        sign = -1 if direction == StudyDirection.MAXIMIZE else 1

        def rank(trial: FrozenTrial) -> tuple[float, int]:
            # The number breaks ties, so the order in which trials finished does not matter.
            return sign * trial.values[0], trial.number

        overall, by_molecule, unfinished = known.overall, dict(known.by_molecule), []
        for number in (*known.unfinished, *range(known.seen, len(trials))):
            trial = trials[number]
            if trial.state == TrialState.COMPLETE:
                molecule = number % population
                by_molecule[molecule] = min(trial, by_molecule.get(molecule, trial), key=rank)
                overall = min(trial, overall or trial, key=rank)
            elif not trial.state.is_finished():
                unfinished.append(number)
        return Bests(overall, by_molecule, len(trials), tuple(unfinished))

    def _summarises_start_of(self, trials: Sequence[FrozenTrial]) -> bool:
        # Names and ids repeat between storages, but a finished trial's object is one study's own.
        return (
            self.overall is not None
            and self.seen <= len(trials)
            and trials[self.overall.number] is self.overall
        )
