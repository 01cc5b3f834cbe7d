"""Comparing DVC experiments. The stage copies finished records, as training is tested elsewhere."""

import csv
import shutil

import pytest
from commands import run
from dvc.repo import Repo

from facefold.cli.options import Faces
from facefold.cli.reporting import Format, report
from facefold.errors import UserError

STAGES = """
vars: [source.yaml]
stages:
  evaluate:
    desc: In place of facefold stage evaluate
    cmd: mkdir -p results && cp -r ${source} results/mine
    outs: [results/mine]
"""
PARAMS = """
{generated: {}, datasets: {}, experiments: {}, cross: {}, exports: {}, report: {metric: uar}}
"""


def test_experiments_are_compared_by_name_and_the_workspace_stays(
    demo, tmp_path, monkeypatch, capsys
):
    workspace = tmp_path / "study"  # Below the root of its git repository.
    workspace.mkdir()
    monkeypatch.chdir(workspace)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    (workspace / "dvc.yaml").write_text(STAGES)
    (workspace / "source.yaml").write_text("source: none\n")
    (workspace / "params.yaml").write_text(PARAMS)
    run("git", "init", cwd=tmp_path)
    with Repo.init(subdir=True) as repo:
        run("git", "add", ".", cwd=workspace)
        run("git", "commit", "-m", "Start", cwd=workspace)
        for name, record in (("hog", demo[1]), ("lbp", demo[2])):
            repo.experiments.run(name=name, params=[f"source.yaml:source={record.folder.parent}"])
    shutil.rmtree(workspace / "results")
    before = run("git", "status", "--short", cwd=workspace).stdout

    def compare(*names):
        capsys.readouterr()
        report(kind=Format.csv, experiments=list(names), faces=Faces.never)
        return list(csv.DictReader(capsys.readouterr().out.splitlines()))

    rows = {(row["method"], row["folder"]): row["accuracy"] for row in compare("hog", "lbp")}
    assert len(rows) == 3
    for name, record in (("hog", demo[1]), ("lbp", demo[2])):
        score = rows[f"{record.run['label']} @ {name}", f"{name}:results/mine/loso"]
        assert float(score) == record.metrics["accuracy"]
    for metric, title in ((None, "UAR"), ("macro_f1", "Macro F1")):  # The workspace's, or another.
        report(kind=Format.markdown, experiments=["hog"], metric=metric)
        assert f"{title}, with its" in capsys.readouterr().out
    assert run("git", "status", "--short", cwd=workspace).stdout == before
    assert not (workspace / "results").exists()

    with pytest.raises(UserError, match="did you mean 'lbp'"):
        compare("lpb")
    shutil.rmtree(workspace / ".dvc/cache")
    with pytest.raises(UserError, match="not in DVC's cache"):
        compare("hog")
