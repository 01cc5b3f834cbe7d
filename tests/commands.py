"""Running programs as a user does."""

import subprocess


def run(*arguments, cwd, status=0):
    done = subprocess.run(list(map(str, arguments)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done
