"""What a table of predictions answers: labels, codes or probabilities, in our classes' names."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from facefold.datasets.names import code_of, is_gap, label_key, plain_label
from facefold.errors import UserError, suggest
from facefold.labels import LABELS, ordered
from facefold.settings.preparation import code_names

PREDICTED = (
    *("predicted", "prediction", "pred", "y_pred", "predicted_label", "pred_label"),
    *("predicted_class", "pred_class", "predicted_emotion", "predicted_expression"),
)
PROBABILITY = r"(?:probability|proba|probs|prob|score|class|p)[._ (]?"  # What may precede a class.
_ROUNDING = 0.005  # Of a probability with two decimals.
_NAME_THEM = "codes differ between data sets, so write names, or give them with --labels."


def read_answers(
    name: str, table: pd.DataFrame, classes: Sequence[str], labels: Sequence[str] | None
) -> pd.DataFrame:
    """`predicted`, and a column `p.LABEL` for each class whose probability the table gives."""
    known = {label_key(label): label for label in (*LABELS, *classes)}
    if labels is not None:
        named = {code: known.get(label_key(n), n) for code, n in code_names(labels).items()}
        known |= {label_key(label): label for label in named.values()} | named
    columns = _probability_columns(name, table.columns, known)
    known |= {label_key(label): label for label in columns.values()}
    stated = next((table[column] for column in PREDICTED if column in table), None)
    if stated is None and not columns:
        raise UserError(
            f"{name} has no column 'predicted' (found: {', '.join(table.columns)[:200]}); add it, "
            "or a column of probabilities for each class."
        )
    answers = pd.DataFrame(index=table.index)
    if stated is not None:
        answers["predicted"] = _labels(name, stated, known, classes)
    if not columns:
        return answers
    probabilities = _probabilities(name, table[list(columns)])
    # Two codes may have been given one name.
    probabilities = probabilities.T.groupby(columns).sum(min_count=1).T[ordered(columns.values())]
    if stated is None:
        answered = probabilities.notna().all(axis=1)
        answers["predicted"] = probabilities.fillna(0).idxmax(axis=1).where(answered, "")
    _refuse_disagreement(name, answers["predicted"], probabilities)
    return answers.join(probabilities.add_prefix("p."))


def _labels(
    name: str, cells: pd.Series, known: dict[str, str], classes: Sequence[str]
) -> pd.Series:
    labels = {}
    for number, cell in cells.drop_duplicates().items():
        label = "" if is_gap(cell) or cell == "NA" else known.get(label_key(cell))
        if label is None:
            cure = _NAME_THEM if code_of(cell) else suggest(cell, classes)
            raise UserError(
                f"{name}, row {number}: {cell!r} is not a label of the data set; {cure}"
            )
        labels[cell] = label
    if not any(labels.values()):
        raise UserError(f"{name} has nothing in its column '{cells.name}'; fill it with labels.")
    return cells.map(labels)


def _probability_columns(name: str, header: pd.Index, known: dict[str, str]) -> dict[str, str]:
    """The label of each column such as `happy`, `p.happiness`, `prob_3` or `sad_prob`."""
    labels: dict[str, str] = {}
    columns: dict[str, str] = {}
    for column in header:
        bare = re.sub(rf"^{PROBABILITY}|[._ ](?:probability|proba|prob|score)$|\)$", "", column)
        key = label_key(column if label_key(column) in known else bare)
        if key in columns:
            raise UserError(f"{name} has both '{columns[key]}' and '{column}'; keep one column.")
        if key in known:
            labels[column], columns[key] = known[key], column
        elif code_of(bare):
            raise UserError(f"{name}: the column '{column}' is of no known class; {_NAME_THEM}")
        elif column.startswith("p."):  # A class of the model that the data set lacks.
            labels[column] = plain_label(bare)
    return labels


def _probabilities(name: str, cells: pd.DataFrame) -> pd.DataFrame:
    """Rows that sum to 1, or that are NaN throughout."""
    texts = cells.apply(lambda column: column.str.replace(",", ".").str.rstrip("% "))
    values = texts.apply(pd.to_numeric, errors="coerce").astype(float)
    answered = ~(cells.map(is_gap) | (cells == "NA")).all(axis=1)
    totals = values.sum(axis=1, skipna=False)
    whole = 100 if np.isclose(totals, 100, atol=5).sum() > answered.sum() / 2 else 1
    tolerance = _ROUNDING * cells.shape[1] + 1e-9
    valid = (values >= 0).all(axis=1) & ((totals / whole - 1).abs() <= tolerance)
    faulty = answered & ~valid
    if faulty.any():
        number = faulty.idxmax()
        shown = ", ".join(f"{column} {cell or '-'}" for column, cell in cells.loc[number].items())
        raise UserError(
            f"{name}, row {number} holds no probabilities that sum to 1 ({shown[:200]}); give one "
            "for every class, after a softmax, or keep only the column 'predicted'."
        )
    return values.div(totals, axis=0)


def _refuse_disagreement(name: str, predicted: pd.Series, probabilities: pd.DataFrame) -> None:
    chosen = predicted.to_numpy(str)[:, None] == probabilities.columns.to_numpy(str)
    own = probabilities.where(chosen).max(axis=1)
    highest = probabilities.max(axis=1)
    agrees = (own >= highest - 1e-6) | ((predicted == "") & highest.isna())
    if not agrees.all():
        number = agrees.idxmin()
        raise UserError(
            f"{name}, row {number} predicts '{predicted[number]}', which its probabilities do not "
            "favour; check the order of the classes, or keep only the labels or the probabilities."
        )
