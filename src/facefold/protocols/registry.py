"""Protocols by name. A new one is a module here, and a line in `PROTOCOLS`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from facefold.errors import UserError, suggest
from facefold.protocols import (
    adapt,
    as_is,
    cluster_kfold,
    cross_dataset,
    given,
    holdout,
    kfold,
    learning_curve,
    leave_one_dataset_out,
    loso,
    oversample_first,
    subject_kfold,
)
from facefold.protocols.protocol import Fold, Manifest, Protocol
from facefold.protocols.splitter import folds_of
from facefold.protocols.splitting import TooFewError

AS_IS = "as-is"  # For a finished model, so no recipe can ask for it.
CLUSTER_KFOLD = "cluster-kfold"
CROSS_DATASET = "cross-dataset"
LEAVE_ONE_DATASET_OUT = "leave-one-dataset-out"
LEARNING_CURVE = "learning-curve"  # Stands for several of `subjects-N`.
OVERSAMPLE_FIRST = "oversample-first"

# The strictest first. N stands for a number.
PROTOCOLS: dict[str, Protocol] = {
    "loso": loso.PROTOCOL,
    "subject-kfold": subject_kfold.PROTOCOL,
    LEAVE_ONE_DATASET_OUT: leave_one_dataset_out.PROTOCOL,
    CROSS_DATASET: cross_dataset.PROTOCOL,
    CLUSTER_KFOLD: cluster_kfold.PROTOCOL,
    "given": given.PROTOCOL,
    "kfold": kfold.PROTOCOL,
    "holdout": holdout.PROTOCOL,
    "subjects-N": learning_curve.PROTOCOL,
    "adapt-N": adapt.PROTOCOL,
    OVERSAMPLE_FIRST: oversample_first.PROTOCOL,
    AS_IS: as_is.PROTOCOL,
}

_LOSO_BUDGET = 100_000  # Subjects times samples, up to which an SVM takes minutes under LOSO.
_NEEDS = {
    "subject": "to know who is in each sample: give a table with a `subject` column, or read it "
    "from the paths with --pattern '{subject}/{label}/*'",
    "fold": "a table with a `fold` column",
    "dataset": "several data sets: give more than one path, or a second set in --test",
}


def find(name: str) -> Protocol | None:
    """None for a record's protocol that was a scikit-learn splitter."""
    return PROTOCOLS.get(_parse(name)[0])


def check_name(name: str) -> None:
    usable = [*(known for known in PROTOCOLS if known != AS_IS), LEARNING_CURVE]
    if name in usable and name.endswith("-N"):
        raise UserError(f"The protocol {name} takes a number in place of N, as in {name[:-1]}4.")
    if _parse(name)[0] not in usable:
        raise UserError(f"There is no protocol '{name}'; {suggest(name, usable)}")


def check_protocols(protocols: Sequence[Any], count: int) -> None:
    """Refuse what is no protocol, and a number of folds that none of them would use."""
    names = [protocol for protocol in protocols if isinstance(protocol, str)]
    for protocol in protocols:
        if isinstance(protocol, str):
            check_name(protocol)
        elif isinstance(protocol, type) or not hasattr(protocol, "split"):
            raise UserError(f"{protocol!r} is no protocol; give a name, or a splitter object.")
    if count < 2:
        raise UserError(f"The number of folds must be 2 or more, not {count}.")
    if protocols and count != 5 and not any(map(counts_folds, names)):
        raise UserError("The number of folds has no effect on these protocols; remove it.")


def counts_folds(name: str) -> bool:
    protocol = find(name)
    return name == LEARNING_CURVE or (protocol is not None and protocol.counts_folds)


def make_folds(protocol: Any, manifest: Manifest, count: int = 5) -> list[Fold]:
    """`protocol` is a name, or a scikit-learn splitter."""
    if not isinstance(protocol, str):
        with _explaining(type(protocol).__name__):
            return folds_of(protocol, manifest)
    if protocol == LEARNING_CURVE:
        raise UserError(f"{protocol} has folds for each of its points; name one, as subjects-4.")
    key, numbers = _parse(protocol)
    check_columns([protocol], manifest)
    with _explaining(protocol):
        return list(PROTOCOLS[key].split(manifest, count, *numbers))


def check_columns(protocols: Sequence[Any], manifest: Manifest) -> None:
    """Refuse a protocol that this data can never take. It needs no faces, so it can come first."""
    for name in (protocol for protocol in protocols if isinstance(protocol, str)):
        protocol = learning_curve.PROTOCOL if name == LEARNING_CURVE else find(name)
        column = protocol.needs if protocol else None
        if column and (column not in manifest or manifest[column].isna().any()):
            raise UserError(f"{name} needs {_NEEDS.get(column, f'a `{column}` column')}.")


def named(protocols: Sequence[Any], manifest: Manifest, count: int) -> dict[str, Any]:
    """Each protocol under the name of its record: a learning curve as its points, and a
    scikit-learn splitter as its class."""
    found: dict[str, Any] = {}
    for protocol in protocols:
        if protocol == LEARNING_CURVE:
            check_columns([protocol], manifest)
            with _explaining(protocol):
                points = [f"subjects-{size}" for size in learning_curve.sizes(manifest, count)]
            found |= {point: point for point in points}
        elif isinstance(protocol, str):
            found[protocol] = protocol
        else:
            name = type(protocol).__name__
            found[f"{name}-{len(found) + 1}" if name in found or find(name) else name] = protocol
    return found


def default_protocols(manifest: Manifest, cheap: bool) -> list[str]:
    """Known faces beside new ones where subjects are known; `cheap` methods can afford LOSO."""
    chosen = ["given"] if "fold" in manifest else []
    chosen += ["holdout"] if "split" in manifest or not cheap else ["holdout", "kfold"]
    subjects = manifest["subject"].nunique() if "subject" in manifest else 0
    if subjects >= 5:  # Every method takes subject-kfold, so that all can be ranked on one test.
        chosen.append("subject-kfold")
    affordable = cheap and subjects * len(manifest) <= _LOSO_BUDGET
    if subjects in (3, 4) or (subjects >= 5 and affordable):
        chosen.append("loso")
    if infers_people(manifest):
        chosen.append(CLUSTER_KFOLD)
    return chosen


def infers_people(manifest: Manifest) -> bool:
    """Whether nothing but the faces can set people apart."""
    return "subject" not in manifest and "split" not in manifest


def rank(name: str) -> int:
    """A sort key that puts the strictest first. A splitter's folds rank as given ones."""
    return list(PROTOCOLS).index(_parse(name)[0] if find(name) else "given")


def describe(name: str) -> str:
    protocol = find(name)
    if protocol is None:
        return f"{name}: the folds of that scikit-learn splitter, kept as they are."
    return protocol.description.replace("{N}", name.rpartition("-")[2])


def training_subjects(name: str) -> int | None:
    """Where on a learning curve a protocol lies, if it is a point of one."""
    key, numbers = _parse(name)
    return numbers[0] if key == "subjects-N" else None


def is_adapted(name: str) -> bool:
    return _parse(name)[0] == "adapt-N"


def _parse(name: str) -> tuple[str, list[int]]:
    """`adapt-5` gives `adapt-N` and [5]."""
    if numbered := re.fullmatch(r"(.+)-([1-9]\d*)", name):
        return f"{numbered[1]}-N", [int(numbered[2])]
    return name, []


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except TooFewError as error:
        raise UserError(
            f"Too little data for {name}: {error}; add samples, or choose another protocol."
        ) from None
