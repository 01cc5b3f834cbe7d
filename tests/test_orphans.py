import os
import subprocess
import sys

import pytest

ORPHAN = """
import sys, time
from facefold.orphans import end_with_parent
end_with_parent(int(sys.argv[1]))
print(flush=True)
time.sleep(60)
print("outlived")
"""
PARENT = "import os, subprocess, sys; subprocess.run([*sys.argv[1:], str(os.getpid())])"


@pytest.mark.skipif(os.name != "posix", reason="orphans get a new parent only there")
def test_a_process_ends_with_its_killed_parent():
    command = [sys.executable, "-c", PARENT, sys.executable, "-c", ORPHAN]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.kill()
        assert parent.stdout.read() == b""


@pytest.mark.skipif(os.name != "posix", reason="orphans get a new parent only there")
def test_a_stage_ends_with_dvc_though_a_shell_stays_between_them():
    stage = ORPHAN.replace("end_with_parent", "end_with_dvc").replace("int(sys.argv[1])", "")
    shell = ["sh", "-c", '"$0" -c "$1"; : facefold stage', sys.executable, stage]
    with subprocess.Popen([sys.executable, "-c", PARENT, *shell], stdout=subprocess.PIPE) as dvc:
        assert dvc.stdout.readline() == b"\n"
        dvc.kill()
        assert dvc.stdout.read() == b""


@pytest.mark.skipif(os.name != "posix", reason="sessions exist only there")
def test_a_foster_parent_keeps_no_process_alive():
    command = [sys.executable, "-c", ORPHAN, str(os.getpid())]
    assert subprocess.run(command, start_new_session=True, capture_output=True).returncode == 1
