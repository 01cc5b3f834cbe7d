import subprocess

import pytest


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """The address of `facefold serve`, which must leave its folder empty."""
    folder = tmp_path_factory.mktemp("served")
    command = ["facefold", "serve", "--port", "0", "--no-browser", "--detector", "viola-jones"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            process.terminate()
    assert not list(folder.iterdir())
