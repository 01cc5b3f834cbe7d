import subprocess
import sys

import commands
import pytest

from facefold.files import atomic, write_text

WRITER = """
import pathlib, sys
from facefold.files import atomic
with atomic(pathlib.Path("faces")) as draft:
    draft.mkdir()
    (draft / "half").write_text("new")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_failed_write_leaves_the_old_folder(tmp_path):
    write_text(tmp_path / "out/a", "old")

    def write():
        with atomic(tmp_path / "out") as draft:
            write_text(draft / "a", "new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "a"]
    assert (tmp_path / "out/a").read_text() == "old"


def test_a_draft_is_hidden_from_git_and_removed_once_its_writer_is_killed(tmp_path):
    commands.run("git", "init", cwd=tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        assert not commands.run("git", "status", "--porcelain", cwd=tmp_path).stdout
        write_text(tmp_path / "other", "")
        assert list(tmp_path.rglob("half"))
        writer.kill()
    (tmp_path / ".mine.partial/kept").mkdir(parents=True)
    subprocess.run([sys.executable, "-c", WRITER], cwd=tmp_path, input=b"", check=True)
    assert {path.name for path in tmp_path.iterdir()} == {".git", ".mine.partial", "other", "faces"}
