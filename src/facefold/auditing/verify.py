"""Checking a workspace or a folder of records, without training and without changing anything."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from os import PathLike
from pathlib import Path

from facefold.auditing import checks
from facefold.auditing.findings import table_findings
from facefold.auditing.workspace import changed_files, check_lock, check_params, check_report
from facefold.datasets.dataset import IN_MEMORY
from facefold.errors import UserError
from facefold.files import file_digest, value_digest
from facefold.progress import SILENT, Progress
from facefold.records.finding import planned_records
from facefold.records.record import RUN, Record, record_folders
from facefold.records.run import data_roles, data_sets
from facefold.settings.paths import EVALUATIONS, is_workspace
from facefold.tracking import Tracker

_MOST_A_CHECK = 5


@dataclass
class Verdict:
    """What `verify` found.

    Attributes:
        records: How many records it checked.
        mismatches: A sentence for each thing that differs.
        unchecked: A sentence for each thing that was not at hand to compare with.
    """

    records: int = 0
    mismatches: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether there is no mismatch."""
        return not self.mismatches


def verify(folder: str | PathLike[str] = ".", *, progress: Progress = SILENT) -> Verdict:
    """Recompute every figure from the stored predictions, and name whatever differs.

    It trains nothing, changes nothing, and runs none of the workspace's code.

    Args:
        folder: A workspace, or a folder of records.

    >>> (record,) = facefold.evaluate("faces", "hog-svm", "loso")
    >>> facefold.verify(record.folder).mismatches
    []
    """
    folder, verdict = Path(folder), Verdict()
    root = next((p for p in (folder, *folder.absolute().parents) if _is_root(p)), Path())
    locked = is_workspace(folder) and (folder / "dvc.lock").is_file()
    planned = planned_records(folder) if is_workspace(folder) else []
    found = record_folders(folder / EVALUATIONS if is_workspace(folder) else folder)
    if not planned and not found and not locked:
        raise UserError(f"{folder} holds no records; run `dvc repro`, `dvc pull` or `evaluate`.")

    records: list[Record] = []
    digest = cache(lambda path: file_digest(path) if path.is_file() else None)
    for path in (*planned, *found):
        try:
            if not (path / RUN).is_file():
                raise UserError("the record is missing.")
            records.append(record := Record(path))
        except UserError as error:
            verdict.mismatches.append(f"{path}: {error}")
            continue
        faults = [*_check_record(record), *_check_raw(record, root, digest, verdict)]
        faults += [f"{name} has changed since it was used." for name in changed_files(record, root)]
        for name in record.run["code"].get("files", ()):
            if not (root / name).exists():
                verdict.unchecked.append(f"{name}, which {record.run['label']} used, is not there.")
        if not faults and not checks.states_its_sets(record):
            verdict.unchecked.append(f"{path} is too old for its claim to be judged; run it again.")
        if path in found and path != folder:
            faults += _check_siblings(record)
        verdict.mismatches += [f"{path}: {fault}" for fault in faults]
        progress.update("Verifying", len(records), len(planned) + len(found))
    verdict.records = len(records)

    if planned or locked:
        verdict.mismatches += check_params(folder, records)
        verdict.mismatches += check_lock(folder) if locked else ["dvc.lock is missing."]
        if planned and verdict.passed:  # A report of faulty records could only repeat their faults.
            faults = list(check_report(folder, records[: len(planned)], verdict.unchecked))
            verdict.mismatches += _first_few(faults)
    tracker = Tracker(root, progress)
    records = [record for record in records if "predictions.parquet" in record.run["files"]]
    verdict.mismatches += tracker.mismatches(records)
    if absent := tracker.absent(records):
        verdict.unchecked.append(f"MLflow has no run to compare with {len(absent)} of the records.")
    verdict.unchecked = list(dict.fromkeys(verdict.unchecked))
    return verdict


def _is_root(folder: Path) -> bool:
    return is_workspace(folder) or (folder / "mlflow.db").is_file()


def _check_record(record: Record) -> Iterator[str]:
    yield from checks.check_files(record)
    for check in (
        checks.check_keys,
        checks.check_folds,
        checks.check_claim,
        checks.check_predictions,
        checks.check_metrics,
        _check_audit,
    ):
        try:
            faults = list(check(record))
        except (UserError, LookupError, ValueError, TypeError) as error:
            faults = [f"its {check.__name__.rpartition('_')[2]} cannot be checked ({error})."]
        yield from _first_few(faults)


def _check_audit(record: Record) -> Iterator[str]:
    stated, samples = record.run["audit"], record.table("samples")
    if len(data_sets(record.run)) == 1 and not record.run["recipe"]["classes"]:  # The whole set.
        for key, value in table_findings(samples, record.table("twins")).items():
            yield from checks.differences(f"audit.{key}", stated[key], value)


def _check_raw(
    record: Record, root: Path, digest: Callable[[Path], str | None], verdict: Verdict
) -> Iterator[str]:
    try:
        sets = record.table("sources").groupby("set")
    except UserError:
        return  # Its files' check has said so.
    stated = dict(zip(data_roles(record.run), data_sets(record.run), strict=True))
    for key, sources in sets:
        dataset, pairs = stated[key], sources[["file", "sha256"]].to_numpy().tolist()
        raw = root / dataset["raw"]
        if value_digest(pairs) != dataset["raw_digest"]:
            yield "its list of raw files does not give its raw_digest."
        pairs = [pair for pair in pairs if pair[0] != IN_MEMORY]
        if archive := dataset["archive"]:  # The user's file; what was unpacked is only a cache.
            raw, pairs = root, [[archive["file"], archive["sha256"]]]
        if not pairs:
            verdict.unchecked.append(f"{dataset['name']} came from Python, and has no raw files.")
            continue
        if not any((raw / name).exists() for name, _ in pairs):
            verdict.unchecked.append(f"The raw data of {dataset['name']} is not at {raw}.")
            continue
        yield from _first_few(
            [
                f"the raw file {raw / name} {'has changed' if found else 'is missing'}."
                for name, expected in pairs
                if (found := digest(raw / name)) != expected
            ]
        )


def _check_siblings(record: Record) -> Iterator[str]:
    for protocol in record.run["protocols"]:
        if not (record.folder.parent / protocol / RUN).is_file():
            yield f"the {protocol} record of the same experiment is missing."


def _first_few(faults: list[str]) -> Iterator[str]:
    yield from islice(faults, _MOST_A_CHECK)
    if len(faults) > _MOST_A_CHECK:
        yield f"and {len(faults) - _MOST_A_CHECK} more like these."
