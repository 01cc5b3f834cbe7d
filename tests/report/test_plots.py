import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import facefold
from facefold.analysis.grouping import by_dataset
from facefold.files import read_json
from facefold.report import plots
from facefold.report.dvc import write_dvc_outputs
from facefold.report.figures import record_figures, searches
from facefold.report.page import report_page
from facefold.report.trials import best_so_far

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
    best = best_so_far(variant(searched[0], {"trials": trials}))
    assert best.to_dict() == pytest.approx({1: 0.2, 2: 0.3, 3: 0.4})


def test_samplers_share_a_plot_only_on_equal_terms(searched, variant):
    (progress,) = searches(*by_dataset(searched))
    assert progress.data["sampler"].unique().tolist() == ["kgmo", "random"]
    recipe = searched[1].run["recipe"]
    longer = variant(searched[1], recipe=recipe | {"search": recipe["search"] | {"trials": 70}})
    assert not list(searches(*by_dataset([searched[0], longer])))


def test_a_search_is_drawn_from_its_trials(searched):
    drawn, trials = plots.record_plots(searched[0]), searched[0].table("trials")
    paths = drawn["molecules-1"].figure().axes[0].lines
    tried = trials.query("seed == 0")["model.C"].tolist()
    assert len(paths) == 5
    assert paths[1].get_xydata().tolist() == [[0, tried[1]], [1, tried[6]]]
    (axes,) = drawn["setting-model-c"].figure().axes
    complete = trials.query("state == 'complete'")[["model.C", "value"]]
    assert axes.lines[0].get_xydata().tolist() == complete.to_numpy().tolist()
    assert axes.get_xscale() == "log"


def test_training_curves_survive_an_infinite_loss(studio, variant):
    loss = plots.record_plots(variant(studio[0], {"curves": CURVES}))["loss"]
    assert not re.search(r"\b(nan|inf)\b", loss.svg())
    assert loss.data["loss"].dropna().tolist() == [2, 0.75, 1.25]


def test_the_confusion_matrix_accounts_for_every_sample(wild):
    cells = plots.confusion(wild[0].metrics)
    assert cells["count"].sum() == 14
    assert cells.query("predicted == 'no answer'")["count"].sum() == 1
    right = cells.query("label == predicted")["count"].sum()
    assert right / 14 == pytest.approx(wild[0].metrics["accuracy"])


def test_figures_are_well_formed_say_whose_they_are_and_hold_no_image(demo, wild, searched):
    assert {"confusion.svg", "reliability.svg"} < set(record_figures(wild[0]))
    assert {"people.svg", "search.svg", "molecules-1.svg"} < set(record_figures(searched[0]))
    for record in (demo[0], wild[0], searched[0]):
        for svg in record_figures(record).values():
            root = ElementTree.fromstring(svg)
            assert not root.findall(".//{*}image")
            text = " ".join(" ".join(root.itertext()).split())
            assert record.run["method"] in text
            assert f"on {record.run['dataset']['name']}: {record.run['protocol']}" in text
            assert ("synthetic" in text) == (record is demo[0])


def test_python_gives_the_pages_figures_to_edit(wild, variant, parse, tmp_path):
    record = variant(wild[0], label="$\\costs$")
    before = dict(matplotlib.rcParams)
    figures = facefold.figures(record, metric="uar")
    files = parse(report_page([record], metric="uar")).files
    assert {f"{name}.svg" for name in figures} == {name for name in files if name.endswith("svg")}
    figure = figures["wild-costs-holdout-confusion"]
    figure.axes[0].set_xlabel("answer")
    figure.savefig(tmp_path / "confusion.pdf")
    assert (tmp_path / "confusion.pdf").read_bytes().startswith(b"%PDF")
    assert dict(matplotlib.rcParams) == before


def test_a_kept_plot_is_used_again_only_for_the_same_data(wild, monkeypatch):
    plot = plots.record_plots(wild[0])["confusion"]
    svg, changed = plot.svg(), replace(plot, data=plot.data.assign(count=987))
    assert "987</text>" in changed.svg()
    monkeypatch.delattr(type(plot), "_draw")
    assert plot.svg() == svg


def test_the_page_reuses_the_plots_that_were_drawn_for_mlflow(wild, parse):
    on_page = parse(report_page(wild)).files.values()
    assert all(svg.decode() in on_page for svg in record_figures(wild[0]).values())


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
