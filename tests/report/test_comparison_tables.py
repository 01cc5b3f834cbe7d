import csv
import subprocess
import sys

import pytest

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


def test_markdown_and_latex_escape_names(studio, variant):
    records = [variant(studio[2], label=AWKWARD)]
    assert r"| \[bold\]a\|b\_c\&d%\\e" in comparison(records, "markdown")
    latex = comparison(records, "latex")
    assert r"{[}bold{]}a\textbar{}b\_c\&d\%\textbackslash{}e" in latex
    assert "%" not in latex.replace(r"\%", "")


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
