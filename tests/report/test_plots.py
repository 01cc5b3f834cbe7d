from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from facefold.files import read_json
from facefold.report import plots
from facefold.report.boards import boards
from facefold.report.charts import Axis
from facefold.report.dvc import write_dvc_outputs
from facefold.report.figures import record_figures
from facefold.report.page import report_page

CURVES = pd.DataFrame(
    {
        "seed": [0, 0, 1, 1],
        "fold": "holdout",
        "epoch": [1, 2, 1, 2],
        "train_loss": [2.0, 1.0, 2.0, 0.5],
        "validation_loss": [np.inf, 1.5, 2.0, 1.0],
        "validation_accuracy": [0.2, 0.4, 0.4, 0.8],
    }
)


@pytest.mark.parametrize("unit", ["share", "number", "log"])
def test_an_axis_holds_its_values_and_a_few_ticks(unit):
    rng = np.random.default_rng(0)
    for size in rng.integers(1, 4, 200):
        values = (rng.random(size) * 10.0 ** rng.integers(-6, 4)).tolist()
        axis = Axis.around("", unit, values)
        ticks, labels = zip(*axis.ticks, strict=True)
        assert all(-1e-6 < axis.place(value) < 1 + 1e-6 for value in [*values, *ticks])
        assert 2 <= len(set(labels)) == len(labels) <= 9


def test_best_so_far_ignores_unfinished_trials_and_averages_the_fits(searched, variant):
    trials = pd.DataFrame(
        {
            "seed": [0, 0, 0, 1, 1, 1],
            "fold": "holdout",
            "trial": [0, 1, 2] * 2,
            "value": [0.4, 0.9, 0.6, np.nan, 0.2, 0.1],
            "state": ["complete", "pruned", "complete", "diverged", "complete", "complete"],
        }
    )
    best = plots.best_so_far(variant(searched[0], {"trials": trials}))
    assert best.to_dict() == pytest.approx({1: 0.2, 2: 0.3, 3: 0.4})


def test_samplers_share_a_plot_only_on_equal_terms(searched, variant):
    (search,) = plots.searches(*boards(searched))
    progress, paths = search.charts
    assert [series.name for series in progress.series] == ["kgmo", "random"]
    tried = searched[0].table("trials").query("seed == 0")["model.C"].tolist()
    assert [point[:2] for point in paths.series[1].points] == [(0, tried[1]), (1, tried[6])]
    assert len(paths.series) == 5

    recipe = searched[1].run["recipe"]
    longer = variant(searched[1], recipe=recipe | {"search": recipe["search"] | {"trials": 70}})
    assert len(plots.searches(*boards([searched[0], longer]))) == 2


def test_training_curves_survive_an_infinite_loss(studio, variant, parse):
    page = parse(report_page([variant(studio[0], {"curves": CURVES})]))
    assert "Validation accuracy" in page.text
    drawn = [own.get(key, "") for _, own in page.elements for key in ("d", "cy")]
    assert not any("nan" in value or "inf" in value for value in drawn)


def test_the_confusion_matrix_accounts_for_every_sample(wild):
    counts = plots.confusion(wild[0])
    assert counts.to_numpy().sum() == 14
    assert counts["no answer"].sum() == 1
    assert np.trace(counts) / 14 == pytest.approx(wild[0].metrics["accuracy"])


def test_figures_are_well_formed_and_hold_no_picture(demo, wild, searched):
    assert set(record_figures(wild[0])) == {"confusion.svg", "reliability.svg"}
    assert {"people.svg", "search.svg", "molecules-1.svg"} < set(record_figures(searched[0]))
    for record in (demo[0], wild[0], searched[0]):
        for svg in record_figures(record).values():
            tags = {node.tag.rpartition("}")[2] for node in ElementTree.fromstring(svg).iter()}
            assert tags <= {"svg", "style", "rect", "text", "title", "g", "path", "circle"}
            assert (b"synthetic" in svg) == (record is demo[0])


def test_dvc_outputs_hold_every_record_whatever_their_order(studio, searched, variant, tmp_path):
    records = [*studio, *searched, variant(studio[0], {"curves": CURVES}, experiment="net")]
    write_dvc_outputs(records, tmp_path)
    first = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    write_dvc_outputs(records[::-1], tmp_path)
    assert first == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    metrics = read_json(tmp_path / "metrics.json")
    assert sum(map(len, metrics.values())) == len(records)
    assert metrics["net"]["holdout"]["accuracy"] == round(studio[0].metrics["accuracy"], 4)
    assert pd.read_csv(tmp_path / "curves.csv")["validation_accuracy"].tolist() == [0.3, 0.6]
    assert len(pd.read_csv(tmp_path / "search.csv")) == 2 * 7
    assert pd.read_csv(tmp_path / "confusion.csv")["count"].sum() == studio[2].metrics["n"]


def test_dvc_outputs_keep_their_columns_with_nothing_to_plot(wild, tmp_path):
    write_dvc_outputs(wild, tmp_path)
    assert "epoch" in pd.read_csv(tmp_path / "curves.csv")
    assert "best_so_far" in pd.read_csv(tmp_path / "search.csv")
    assert not pd.read_csv(tmp_path / "confusion.csv")["label"].str.startswith("=").any()


def test_a_workspace_without_records_still_gets_its_files(tmp_path):
    write_dvc_outputs([], tmp_path)
    assert read_json(tmp_path / "metrics.json") == {}
    assert pd.read_csv(tmp_path / "accuracy.csv").empty
    assert "no records yet" in report_page([])
