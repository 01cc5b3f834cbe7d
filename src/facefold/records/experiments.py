"""The records of DVC experiments, read from DVC's cache. The workspace is left as it is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from facefold.errors import UserError, suggest
from facefold.records.record import Record, record_folders
from facefold.settings.paths import RESULTS, is_workspace


@contextmanager
def experiment_records(names: Sequence[str]) -> Iterator[list[Record]]:
    """Each label gains the names of the DVC experiments that hold that very result."""
    holders: dict[str, dict[str, None]] = {}
    records = []
    with TemporaryDirectory() as scratch:
        for number, name in enumerate(dict.fromkeys(names)):
            root = Path(scratch, str(number))
            _copy_results(name, root)
            folders = record_folders(root)
            if not folders:
                raise UserError(f"The DVC experiment {name} holds no records; run it to its end.")
            for folder in folders:
                record = Record(folder)
                record.location = f"{name}:{folder.relative_to(root).as_posix()}"
                holders.setdefault(record.run["experiment_key"], {})[name] = None
                records.append(record)
        for record in records:
            record.run["label"] += f" @ {', '.join(holders[record.run['experiment_key']])}"
        yield records


def _copy_results(name: str, root: Path) -> None:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo
    from dvc.scm import NoSCM, RevError, resolve_rev

    if not is_workspace(Path()):
        raise UserError("--experiment reads a workspace's DVC experiments; run it in that folder.")
    with Repo() as repo:
        if isinstance(repo.scm, NoSCM):
            raise UserError("DVC experiments need git, and this workspace has none; name folders.")
        try:
            commit = resolve_rev(repo.scm, name)
        except RevError:
            listed = repo.experiments.ls(all_commits=True).values()
            cure = suggest(name, [known for own in listed for known, _ in own])
            raise UserError(f"'{name}' names no one DVC experiment or commit; {cure}") from None
        try:
            with repo.switch(commit):  # Only what this object reads; no file is touched.
                if repo.dvcfs.exists(RESULTS.name):
                    repo.dvcfs.get(RESULTS.name, str(root / RESULTS), recursive=True)
        except (OSError, DvcException) as error:
            cure = f"fetch them with `dvc exp pull REMOTE {name}`, or run it again"
            raise UserError(f"The records of {name} are not in DVC's cache; {cure}.") from error
