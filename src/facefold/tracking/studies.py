"""The records' searches as Optuna studies, in the database that OPTUNA_STORAGE names.

They are copies: a search reads no shared study, so nothing in one can change a result.
"""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from facefold.files import value_digest
from facefold.progress import Progress
from facefold.tracking import matching, naming
from facefold.tracking.store import public

if TYPE_CHECKING:
    import optuna

    from facefold.records.record import Record


def sync_studies(records: Sequence["Record"], progress: Progress) -> None:
    """Add the studies and trials that the database lacks."""
    searched = [record for record in records if any(fit["chosen"] for fit in record.run["fits"])]
    if not searched or not (url := os.environ.get("OPTUNA_STORAGE")):
        return
    import optuna
    from sqlalchemy import NullPool

    from facefold.search.study import quietly

    try:
        with quietly():
            storage = optuna.storages.RDBStorage(url, engine_kwargs={"poolclass": NullPool})
            for record in searched:
                for name, trials in _studies(record):
                    study = optuna.create_study(
                        storage=storage, study_name=name, direction="maximize", load_if_exists=True
                    )
                    study.add_trials(trials[len(study.trials) :])
    except Exception as error:  # Every driver has its own, and their texts can quote the URL.
        progress.notice(
            f"Optuna's storage at {public(url)} cannot be used ({type(error).__name__}); the "
            "records are kept, and `facefold report` adds their studies once it works."
        )


def _studies(record: "Record") -> Iterator[tuple[str, list["optuna.trial.FrozenTrial"]]]:
    from optuna.trial import TrialState, create_trial

    from facefold.search.study import distribution
    from facefold.settings.recipe import Search

    run = record.run
    space = Search.parse(run["recipe"]["search"], "the record").space
    distributions = {key: distribution(domain) for key, domain in space.items()}
    states = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}
    result = value_digest([run["key"], matching.predictions_hash(record)])[:12]

    def setting(key: str, stored: Any) -> Any:
        """A record keeps choices of mixed kinds as text, and None among others as NaN."""
        choices = domain if isinstance(domain := space[key], list) else []
        stored = stored if stored == stored else None
        return next((choice for choice in choices if stored in (choice, str(choice))), stored)

    for (seed, fold), rows in record.table("trials").groupby(["seed", "fold"], sort=False):
        trials = [
            create_trial(
                state=states.get(row["state"], TrialState.FAIL),
                value=row["value"] if row["state"] in states else None,
                params={key: setting(key, row[key]) for key in space},
                distributions=distributions,
                user_attrs={"seconds": row["seconds"]},
            )
            for row in rows.to_dict("records")
        ]
        name = f"{naming.experiment_name(run)}, {run['protocol']}, fold {fold}, seed {seed}"
        yield f"{name[:400]} [{result}]", trials
