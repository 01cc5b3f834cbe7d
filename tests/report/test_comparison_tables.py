import csv
import shutil
import subprocess
import sys

import pytest
from sklearn.metrics import balanced_accuracy_score

import facefold
from facefold.analysis.metrics import METRICS, Metric
from facefold.errors import UserError
from facefold.report.tables import comparison

AWKWARD = "[bold]a|b_c&d%\\e\x1b[2J"


def test_the_terminal_table_marks_everything_that_qualifies_a_score(demo, studio, wild, variant):
    early = variant(studio[2], label="early", scored="validation")
    text = comparison([*demo, *studio, *wild, early], "text")
    assert "demo (synthetic)" in text
    assert "invalid: copies" in text
    assert "validation: scored on validation samples" in text
    assert "known faces (kfold) minus new faces (loso)" in text
    prose = " ".join(text.split())
    assert "1 sample that cannot be read, counted as wrong" in prose
    assert f"{wild[0].metrics['leak_free']['accuracy']:.1%} (" in prose
    assert "without 2 leaked samples" in prose


def test_a_crowded_terminal_table_stays_narrow_and_loses_nothing(studio, variant):
    long = "convnet (sampler=kgmo, trials=12, steps=3, size=32, epochs=10, batch=16) " + AWKWARD
    records = [*studio, variant(studio[2], label=long, protocol="subject-kfold")]
    text = comparison(records, "text")
    assert max(map(len, text.splitlines())) <= 100
    assert "\x1b" not in text
    assert "[bold]" in text
    for record in records:
        interval = record.metrics["interval"]
        assert f"({100 * interval['low']:.1f}-{100 * interval['high']:.1f})" in text
        assert record.run["protocol"] in text.splitlines()[2]


def test_markdown_escapes_names(studio, variant):
    records = [variant(studio[2], label=AWKWARD)]
    assert r"| \[bold\]a\|b\_c\&d%\\e" in comparison(records, "markdown")


@pytest.mark.parametrize("label", ["=1+1", "+1", "-1", "@sum(1)", "\t=1"])
def test_csv_holds_exact_fractions_and_no_formula(studio, variant, label):
    record = variant(studio[3], label=label)
    (row,) = csv.DictReader(comparison([record], "csv").splitlines())
    assert row["method"] == f"'{label}"
    assert float(row["accuracy"]) == record.metrics["accuracy"]
    assert row["ranked"] == "False"


def test_an_unknown_format_is_refused(studio):
    with pytest.raises(UserError, match="did you mean 'latex'"):
        comparison(studio, "latx")


def test_tables_load_no_template_or_plotting_library():
    script = "import sys, facefold.report.tables; print({'jinja2', 'matplotlib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_an_unknown_metric_is_refused(studio):
    with pytest.raises(UserError, match="did you mean 'macro_f1'"):
        comparison(studio, "text", "macro-f1")


def test_results_has_a_row_a_record_with_every_metric_and_the_applied_settings(studio, wild):
    table = facefold.results([studio[0].folder.parent, *wild]).set_index(["dataset", "protocol"])
    assert len(table) == 5
    row, answers = table.loc["studio", "loso"], studio[2].table("predictions")
    assert row["uar"] == pytest.approx(balanced_accuracy_score(answers.label, answers.predicted))
    assert row["uar_low"] < row["uar"] < row["uar_high"]
    assert (row["tells"], row["n"], row["input.size"]) == ("new faces", 56, 32)
    assert studio[2].folder.samefile(row["folder"])
    assert "training.epochs" not in table


def test_the_csv_starts_with_the_released_columns(studio):
    assert comparison(studio, "csv").startswith(
        "dataset,method,experiment,protocol,tells,scored,synthetic,ranked,seeds,n,accuracy,"
        "interval_low,interval_high,interval_over,macro_f1,weighted_f1,mean_class_accuracy,"
        "missing,leaked,leak_free_accuracy,seconds,device,"
    )


def test_results_looks_in_evaluations_by_default(wild, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="holds no records"):
        facefold.results()
    shutil.copytree(wild[0].folder, "evaluations/a/holdout")
    assert facefold.results()["folder"].tolist() == ["evaluations/a/holdout"]


def test_a_metric_is_added_by_one_entry(studio, monkeypatch):
    def worst_recall(counts):
        return (counts.hits / counts.support).min(-1)

    monkeypatch.setitem(METRICS, "worst", Metric("worst recall", worst_recall, balanced=True))
    expected = min(own["recall"] for own in studio[2].metrics["classes"].values())
    assert f"on new faces: {expected:.1%}" in comparison(studio[1:3], "text", "worst")
    assert facefold.results(studio[2])["worst"].item() == expected


def test_predictions_made_elsewhere_and_reasons_for_doubt_show_in_every_format(studio, variant):
    record = variant(studio[2], made="elsewhere", reasons=["The weights saw these subjects."])
    for kind in ("text", "markdown", "latex"):
        assert "made elsewhere" in comparison([record], kind)
        assert "The weights saw these subjects." in comparison([record], kind)


def test_samples_that_a_handed_in_table_lacks_are_not_called_faceless(studio, root, tmp_path):
    table = studio[2].table("predictions")[["id", "fold", "predicted"]].iloc[3:]
    options = {"cropped": True, "out": tmp_path, "track": False}
    records = facefold.evaluate(root / "studio", predictions=table, **options)
    text = comparison(records, "markdown")
    assert "3 samples without a prediction, counted as wrong" in text
    assert text.count("wrong") == 1
