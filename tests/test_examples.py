import runpy
import sys

import pytest

import facefold
from facefold.records.finding import current_records
from facefold.report.page import report_page
from facefold.settings.defaults import DEFAULTS

EXAMPLES = sorted(DEFAULTS.glob("examples/*.py"))


def test_the_examples_run_and_join_one_report(drawn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("facefold.evaluation.local.cpu_count", lambda: 1)  # Spares two imports.
    for example in EXAMPLES:
        monkeypatch.setattr(sys, "argv", [example.name, str(drawn)])
        runpy.run_path(str(example), run_name="__main__")

    table = facefold.results("evaluations").query("protocol == 'subject-kfold'")
    assert (len(table), set(table["tells"])) == (3, {"new faces"})
    assert table["accuracy"].max() > 0.3
    page = report_page(current_records())
    assert all(method in page for method in table["method"])
    assert facefold.verify().mismatches == []


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short(example):
    assert len(example.read_text().splitlines()) < 40
