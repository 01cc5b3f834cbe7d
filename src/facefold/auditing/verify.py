"""Checking a workspace or a folder of records, without training and without changing anything."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from os import PathLike
from pathlib import Path

from facefold.auditing import checks
from facefold.auditing.findings import table_findings
from facefold.datasets.dataset import IN_MEMORY
from facefold.errors import UserError
from facefold.files import file_digest, read_json, value_digest
from facefold.progress import SILENT, Progress
from facefold.records.finding import planned_records
from facefold.records.record import RUN, Record, record_folders
from facefold.report.writing import write_report
from facefold.settings.params import load_params
from facefold.settings.paths import EVALUATIONS, REPORT, is_workspace
from facefold.tracking import Tracker

_MOST_A_CHECK = 5


@dataclass
class Verdict:
    records: int = 0
    mismatches: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # What was not at hand to compare with.

    @property
    def passed(self) -> bool:
        return not self.mismatches


def verify(folder: str | PathLike[str] = ".", *, progress: Progress = SILENT) -> Verdict:
    """Recompute every figure of the records in `folder`, and name whatever differs."""
    folder, verdict = Path(folder), Verdict()
    root = next((p for p in (folder, *folder.absolute().parents) if _is_root(p)), Path())
    locked = is_workspace(folder) and (folder / "dvc.lock").is_file()
    planned = planned_records(folder) if is_workspace(folder) else []
    if not locked and not any(path.exists() for path in planned):  # `dvc repro` has never run.
        planned = []
    found = record_folders(folder / EVALUATIONS if is_workspace(folder) else folder)
    if not planned and not found:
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
        if path in found and path != folder:
            faults += _check_siblings(record)
        verdict.mismatches += [f"{path}: {fault}" for fault in faults]
        progress.update("Verifying", len(records), len(planned) + len(found))
    verdict.records = len(records)

    if planned:
        verdict.mismatches += _check_lock(folder) if locked else ["dvc.lock is missing."]
        if verdict.passed:  # A report of faulty records could only repeat their faults.
            verdict.mismatches += _check_report(folder, records[: len(planned)], verdict)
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
    if not record.run["test_dataset"] and not record.run["recipe"]["classes"]:  # The whole set.
        for key, value in table_findings(samples, record.table("twins")).items():
            yield from checks.differences(f"audit.{key}", stated[key], value)


def _check_raw(
    record: Record, root: Path, digest: Callable[[Path], str | None], verdict: Verdict
) -> Iterator[str]:
    try:
        sets = record.table("sources").groupby("set")
    except UserError:
        return  # Its files' check has said so.
    for key, sources in sets:
        dataset, pairs = record.run[key], sources[["file", "sha256"]].to_numpy().tolist()
        raw = root / dataset["raw"]
        if value_digest(pairs) != dataset["raw_digest"]:
            yield "its list of raw files does not give its raw_digest."
        pairs = [pair for pair in pairs if pair[0] != IN_MEMORY]
        if archive := dataset["archive"]:  # The user's file; what was unpacked is only a cache.
            raw, pairs = root, [[archive["file"], archive["sha256"]]]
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


def _check_lock(workspace: Path) -> Iterator[str]:
    """What DVC sees: data and records that differ from `dvc.lock`, and settings changed since."""
    from dvc.repo import Repo

    with Repo(str(workspace)) as repo:
        status = repo.status()
    for stage, changes in status.items():
        if not stage.startswith(("faces@", "evaluate@", "cross@")):
            continue
        for change in (change for change in changes if isinstance(change, dict)):
            for name, state in {
                **change.get("changed deps", {}),
                **change.get("changed outs", {}),
            }.items():
                if isinstance(state, dict):
                    yield f"{stage}: {', '.join(state)} in {name} changed after it ran."
                elif state == "modified" and "plan" not in Path(name).parts[-3:-1]:
                    yield f"{stage}: {name} differs from dvc.lock."


def _check_report(workspace: Path, records: list[Record], verdict: Verdict) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        write_report(records, Path(scratch), load_params(workspace).report.faces)
        for fresh in sorted(Path(scratch).glob("*.*")):
            stated = workspace / REPORT / fresh.name
            if not stated.is_file():
                verdict.unchecked.append(f"{stated} is not there.")
            elif stated.suffix == ".json":
                faults = checks.differences(str(stated), read_json(stated), read_json(fresh))
                yield from _first_few(list(faults))
            elif stated.read_text("utf-8") != fresh.read_text("utf-8"):
                yield f"{stated} is not what the records give."


def _first_few(faults: list[str]) -> Iterator[str]:
    yield from islice(faults, _MOST_A_CHECK)
    if len(faults) > _MOST_A_CHECK:
        yield f"and {len(faults) - _MOST_A_CHECK} more like these."
