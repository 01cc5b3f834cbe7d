"""A record's answers, in the form that intervals and paired tests take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Outcomes:
    """One row an answer: `id`, `seed`, `label`, `predicted`, and `subject` where all are known."""

    answers: pd.DataFrame
    units: str = "people"  # What `subject` holds: those, or "groups" of look-alikes.

    @cached_property
    def samples(self) -> pd.MultiIndex:
        """Each answer's sample. One that a seed tested twice counts as two."""
        repeat = self.answers.groupby(["seed", "id"]).cumcount()
        return pd.MultiIndex.from_arrays([self.answers["id"], repeat])

    @property
    def by_subject(self) -> bool:
        return "subject" in self.answers and self.answers["subject"].nunique() > 1

    def only(self, samples: pd.MultiIndex) -> tuple["Outcomes", np.ndarray]:
        """The answers on `samples`, and the place of each one's sample among them."""
        places = samples.get_indexer(self.samples)
        return Outcomes(self.answers[places >= 0], self.units), places[places >= 0]
