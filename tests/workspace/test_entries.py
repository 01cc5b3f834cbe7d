"""Entries of `params.yaml` against their records, without running DVC."""

from pathlib import Path

import pytest

import facefold
from facefold.auditing.workspace import check_params
from facefold.datasets.demo import generate
from facefold.progress import SILENT
from facefold.settings.defaults import DEFAULTS
from facefold.settings.params import load_params
from facefold.settings.recipe import load_recipe
from facefold.workspace import stages
from facefold.workspace.experiments import experiments_of
from facefold.workspace.plan import write_plan
from facefold.workspace.upgrade import upgrade

PARAMS = """
generated: {{}}
datasets: {{a: {{detector: none}}, b: {{detector: none}}, c: {{detector: none}}}}
experiments: {{}}
cross:
  e: {{{entry}}}
exports: {{{exports}}}
report: {{}}
"""
SVM = "method: hog-svm, set: {input: {probes: 0}}"


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(entry, exports=""):
    Path("params.yaml").write_text(PARAMS.format(entry=entry, exports=exports))


def records_of(entry, names):
    write(entry)
    for seed, name in enumerate(names):
        generate(Path("data/raw", name), people=2, takes=3, size=32, seed=seed)
        stages.faces(name, SILENT)
    planned = experiments_of(load_params(Path()), "e")
    return [record for folder, own in planned for record in own.run(folder, None, SILENT)]


def test_other_data_sets_than_the_records_are_a_mismatch():
    records = records_of(f"{SVM}, dataset: a, test: b", "ab")
    assert list(check_params(Path(), records)) == []
    for sets in ("dataset: b, test: a", "dataset: [a, c], test: b", "dataset: a, test: [b, c]"):
        write(f"{SVM}, {sets}")
        assert list(check_params(Path(), records))


def test_cluster_kfold_that_gave_way_is_not_missing():
    records = records_of(f"{SVM}, dataset: a, protocols: [holdout, cluster-kfold], folds: 50", "a")
    assert [record.run["protocol"] for record in records] == ["holdout"]
    assert list(check_params(Path(), records)) == []


@pytest.mark.parametrize("sets", ["dataset: [a, b]", "dataset: a, test: b, grid: {x: [1, 2]}"])
def test_exporting_several_models_is_refused_before_any_is_trained(sets):
    write(f"{SVM}, {sets}", "e: {}")
    with pytest.raises(facefold.UserError, match="several models"):
        load_params(Path())


def test_a_misspelt_metric_is_refused_before_any_training():
    write(f"{SVM}, dataset: a, test: b")
    text = Path("params.yaml").read_text()
    Path("params.yaml").write_text(text.replace("report: {}", "report: {metric: macro-f1}"))
    Path("dvc.yaml").write_text((DEFAULTS / "dvc.yaml").read_text())
    with pytest.raises(facefold.UserError, match="did you mean 'macro_f1'"):
        write_plan()


def test_an_upgrade_keeps_the_recipes_other_args_and_drops_idle_folds():
    def recipe():
        return load_recipe("swift", load_params(Path()).cross["e"].set, Path())

    changes = "{model.args.silu: false, training.epochs: 2}"
    write(f"method: swift, dataset: a, test: b, folds: 3, set: {changes}")
    Path("dvc.yaml").write_text("stages: {}")
    before = recipe()
    assert "e: folds never had an effect, and is taken out." in upgrade()
    assert len(before.model.args) > 1
    assert recipe() == before
    assert load_params(Path()).cross["e"].set["training"] == {"epochs": 2}
    assert upgrade() == []
