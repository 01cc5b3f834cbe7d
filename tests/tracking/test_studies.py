import optuna
import pandas as pd

from facefold.tracking.store import public
from facefold.tracking.studies import sync_studies


def test_a_search_is_copied_once_with_its_kinds_of_settings_and_states(workspace, monkeypatch):
    monkeypatch.setenv("OPTUNA_STORAGE", url := "sqlite:///optuna.db")
    record = workspace.records[0]
    space = {"training.steps": [None, 5], "model.hidden": {"low": 8, "high": 64}}
    record.run["recipe"]["search"] |= {"sampler": "tpe", "space": space}
    rows = {"seed": 0, "fold": "holdout", "seconds": 1.0, "model.hidden": [8, 9, 10]}
    rows |= {"training.steps": [None, 5, 5], "value": [0.5, 0.2, None]}
    trials = pd.DataFrame({**rows, "state": ["complete", "pruned", "diverged"]})
    for known in (2, 3, 3):  # At first as if cut short.
        record._tables["trials"] = trials[:known]
        sync_studies([record], workspace.notices)
    assert workspace.notices.heard == []
    study = optuna.load_study(study_name=None, storage=url)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED", "FAIL"]
    assert study.best_params == {"training.steps": None, "model.hidden": 8}
    assert study.trials[1].params["training.steps"] == 5


def test_no_form_of_address_shows_its_password():
    for uri in ("db://ann:s3cret@host/x", "db://host/x?password=s3cret", "host=x password=s3cret"):
        assert "s3cret" not in public(uri)
