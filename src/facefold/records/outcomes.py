"""Which answers were right, in the form that intervals and paired tests take."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Outcomes:
    """Right and wrong answers: `correct` has one row a sample and one column a seed."""

    correct: pd.DataFrame
    people: pd.Series | None  # Indexed like `correct`; None where people are unknown.

    def only(self, ids: pd.Index) -> "Outcomes":
        return Outcomes(self.correct.loc[ids], None if self.people is None else self.people[ids])
