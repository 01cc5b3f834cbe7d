"""Auditing a data set, by itself or against a training set, and someone else's result on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefold.analysis.leaks import Copies
from facefold.auditing import people
from facefold.auditing.findings import (
    cached_audit,
    choose_suspects,
    copy_pairs,
    count_leaks,
    describe_pairs,
)
from facefold.auditing.listing import list_findings
from facefold.auditing.predictions import score_predictions
from facefold.datasets.cropping import cached_faces
from facefold.datasets.joining import join_sets
from facefold.datasets.opening import open_other, open_raw
from facefold.datasets.predictions import has_codes, read_predictions
from facefold.datasets.store import Dataset
from facefold.datasets.tables import name_of
from facefold.progress import SILENT, Progress
from facefold.settings.params import FacePolicy
from facefold.settings.preparation import Preparation


@dataclass(frozen=True)
class Audit:
    """What `audit` found.

    Attributes:
        findings: What `facefold audit --json` prints.
        table: A DataFrame with a row a finding, as `facefold audit --list` writes it.
    """

    name: str
    findings: dict[str, Any]
    suspects: np.ndarray  # uint8 (n, 2, 64, 64, 3), as `findings["suspects"]` describes them.
    groups: np.ndarray  # uint8 (n, 10, 64, 64, 3), of `findings["groups"]`.
    doubts: np.ndarray  # uint8 (n, 64, 64, 3): the first of `findings["doubtful_labels"]`.
    restricted: bool
    synthetic: bool
    origin: dict[str, str]  # The path and the hash of each data set.
    command: str  # That gives this audit again.
    table: pd.DataFrame

    def page(self, faces: FacePolicy = "auto") -> str:
        """The audit as one self-contained HTML page.

        Args:
            faces: Whether it shows faces: `always`, `never`, or `auto` for all but restricted sets.
        """
        from facefold.report.page import audit_page

        return audit_page(self, faces)


def audit(
    path: str | PathLike[str],
    *,
    against: str | PathLike[str] | None = None,
    predictions: str | PathLike[str] | pd.DataFrame | None = None,
    cropped: bool = False,
    preparation: Mapping[str, Any] | None = None,
    progress: Progress = SILENT,
) -> Audit:
    """Find a data set's leaks, near-duplicates, shortcuts, blank images and doubtful labels.

    Args:
        path: The data set: a folder, an archive or a table.
        against: A separate training set. All of `path` then counts as the test set.
        predictions: A table of predictions from any tool, to score with and without the leaks.
        cropped: Whether the files hold face crops already.
        preparation: How to read the files: the keys of a data set in `params.yaml`.

    >>> findings = facefold.audit("faces").findings
    >>> findings["samples"], findings["subjects"], findings["shortcuts"]
    (112, 8, [])
    """
    settings = Preparation.parse(preparation, "")
    table = Path(predictions) if isinstance(predictions, str | PathLike) else predictions
    coded = table is not None and bool(settings.labels) and has_codes(table)
    opened = open_raw(Path(path), settings, cropped, progress, optional_labels=coded, strict=False)
    training = None
    if against:
        training = open_other(Path(against), settings, cropped, progress, strict=False)
    store = cached_faces(opened, progress)
    own = cached_audit(store, progress)
    findings, suspects = dict(own.findings), own.suspects
    manifest, twins, outside = store.manifest, own.twins, 0
    origin = _origin("Source", path, store)
    doubts = findings.get("doubtful_labels") or ()
    listed = list_findings(manifest, twins, findings["blank_ids"], doubts)
    if training:
        train = cached_faces(training, progress)
        manifest, twins = join_sets([train], store, progress)
        outside = len(train.manifest)
        findings, suspects = _with_leaks(
            findings, suspects, manifest, twins, train, store, progress
        )
        findings["against"] = training.name
        origin |= _origin("Training set", str(against), train)
        between = list_findings(manifest, twins).query("finding == 'leak'")
        listed = pd.concat([between, listed.query("finding != 'leak'")], ignore_index=True)
    if table is not None:
        answers = read_predictions(
            table, store.manifest, opened.root, settings.labels, subset=settings.is_subset
        )
        name = Path(name_of(table)).name
        copies = Copies(manifest, twins)
        findings["predictions"] = score_predictions(name, answers, manifest, copies, outside)
    restricted = any(data.restricted for data in (opened, training) if data)
    call = _call(
        path, against=against, predictions=predictions, cropped=cropped, preparation=preparation
    )
    return Audit(
        opened.name,
        findings,
        suspects,
        own.groups,
        own.doubts,
        restricted,
        opened.synthetic,
        origin,
        call,
        listed,
    )


def _origin(role: str, path: str | PathLike[str], data: Dataset) -> dict[str, str]:
    origin = {role: str(path), f"{role}'s hash, as in its records": data.info["raw_digest"]}
    if len(data.sources) == 1:
        origin[f"{role}'s SHA-256"] = data.sources["sha256"].item()
    return origin


def _call(path: str | PathLike[str], **options: Any) -> str:
    arguments = [repr(str(path))]
    for name, value in options.items():
        if isinstance(value, pd.DataFrame):
            arguments.append(f"{name}=table")
        elif value:
            arguments.append(f"{name}={str(value) if isinstance(value, PathLike) else value!r}")
    return f"facefold.audit({', '.join(arguments)})"


def _with_leaks(
    findings: dict[str, Any],
    suspects: np.ndarray,
    manifest: pd.DataFrame,
    twins: pd.DataFrame,
    train: Dataset,
    test: Dataset,
    progress: Progress,
) -> tuple[dict[str, Any], np.ndarray]:
    """The findings with the leaks between the two sets in place of those within the test set."""
    trained, tested = np.split(np.arange(len(manifest)), [len(train.manifest)])
    leaks = count_leaks(manifest, Copies(manifest, twins), tested, trained)
    pairs, counts = choose_suspects(manifest, copy_pairs(manifest, twins))
    shared, alike = people.shared_faces(train, test, progress)
    pairs = pd.concat([pairs[pairs["kind"] == "leak"], people.as_suspects(alike, len(trained))])
    ends = train.thumbnails(pairs["first"]), test.thumbnails(pairs["second"] - len(trained))
    names = [store.manifest.get("subject", ()) for store in (train, test)]
    kept = [number for number, pair in enumerate(findings["suspects"]) if pair["kind"] != "leak"]
    return {
        **findings,
        # Equal names in two sets need not be one person, nor different names two.
        "leaks": {"validation": None, "test": {**leaks, "people": None}},
        "test_in_validation": None,
        "shared_names": sorted(set(names[0]) & set(names[1])),
        "shared_faces": shared,
        "pairs": findings["pairs"] | {"leak": counts["leak"]},
        "suspects": describe_pairs(manifest, pairs) + [findings["suspects"][n] for n in kept],
    }, np.concatenate([np.stack(ends, axis=1), suspects[kept]])
