"""Each format of the report must be recognised, so that a second run may replace it."""

import pytest
from typer.testing import CliRunner

from facefold import UserError
from facefold.cli import app


@pytest.fixture
def report(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("facefold.workspace.reporting.publish", lambda *arguments: None)
    start = ["report", str(demo[0].folder), "--faces", "never"]
    return lambda *more: CliRunner().invoke(app, [*start, *more], catch_exceptions=False)


@pytest.mark.parametrize("kind", ["html", "markdown", "latex", "csv"])
def test_a_report_replaces_an_earlier_one(report, kind):
    for _ in range(2):
        assert report("--format", kind, "--out", "result").exit_code == 0


@pytest.mark.parametrize("kind", ["markdown", "latex", "csv"])
def test_a_table_that_the_user_added_to_is_kept(report, kind, tmp_path):
    report("--format", kind, "--out", "result")
    edited = (tmp_path / "result").read_text().replace("\n", ",mine\n", 1)
    (tmp_path / "result").write_text(edited)
    with pytest.raises(UserError, match="would be replaced"):
        report("--format", kind, "--out", "result")
    assert (tmp_path / "result").read_text() == edited


def test_the_default_name_does_not_replace_another_page(report, tmp_path):
    (tmp_path / "report.html").write_text("<!doctype html><p>Made by facefold users.")
    with pytest.raises(UserError, match="would be replaced"):
        report()
