"""The server of DVC's stages, with small programs in place of DVC and of a stage."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only there are stages forked")

STAGE = """
import atexit, json, os, sys, time
from facefold.cli.forking import run_stage
def stage():
    seen = os.environ.get("LEFT_BY_A_STAGE"), "facefold.cli.commands" in sys.modules
    print(json.dumps([os.getpid(), os.getppid(), os.environ["DVC_STAGE"], *seen]), flush=True)
    os.environ["LEFT_BY_A_STAGE"] = "yes"
    exec(sys.argv[3])
    sys.exit(0)
run_stage(stage)
"""
DVC = """
import os, signal, subprocess, sys
signal.signal(signal.SIGINT, lambda *_: None)
for number, code in enumerate(sys.argv[2:]):
    command = [sys.executable, "-c", sys.argv[1], "stage", "toy", code]
    done = subprocess.run(command, env=os.environ | {"DVC_STAGE": f"toy@{number}"})
    print(done.returncode, flush=True)
"""
WAIT = "try: print(0, flush=True); time.sleep(60)\nexcept KeyboardInterrupt: sys.exit(7)"


@pytest.fixture
def dvc(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unused:")  # So that no MLflow is loaded.

    def start(*stages):
        command = [sys.executable, "-c", DVC, STAGE, *stages]
        return subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path, process_group=0)

    return start


def have_ended(*pids):
    def lives(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while any(map(lives, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(lives, pids))


def test_stages_share_their_imports_and_nothing_else_and_keep_their_status(dvc):
    with dvc("", "sys.exit(2)", "os.kill(os.getpid(), 9)") as process:
        lines = list(map(json.loads, process.stdout))
    (first, second, third), statuses = lines[::2], lines[1::2]
    assert statuses == [0, 2, 128 + 9]
    assert [stage[2:] for stage in (first, second)] == [
        ["toy@0", None, True],
        ["toy@1", None, True],
    ]
    assert first[0] != second[0]
    assert first[1] == second[1] != third[1]  # A failure ends the server.
    assert have_ended(first[1], third[1])


def test_a_stage_loses_nothing_at_its_end(dvc, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (tmp_path / "mine.py").write_text("log = open('log.txt', 'w')\nlog.write('kept')")
    users = "from facefold.models.own import load_class; load_class('mine:log')"
    with dvc("atexit.register(print, 'last')", users) as process:
        lines = process.stdout.read().splitlines()
    assert (lines[1:3], lines[-1]) == ([b"last", b"0"], b"0")
    assert (tmp_path / "log.txt").read_text() == "kept"


def test_ctrl_c_reaches_the_stage_and_its_status_reaches_dvc(dvc):
    with dvc(WAIT) as process:
        stage, server, *_ = json.loads(process.stdout.readline())
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read() == b"7\n"
    assert have_ended(stage, server)


def test_nothing_outlives_a_killed_dvc(dvc):
    with dvc(WAIT) as process:
        stage, server, *_ = json.loads(process.stdout.readline())
        process.kill()
        assert have_ended(stage, server)
