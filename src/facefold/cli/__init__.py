"""The command line."""

import atexit
import gc
import io
import os
import sys
from typing import Any

from facefold.errors import UserError


def main() -> None:
    # The libraries make a million lasting objects. By default, Python would search them for
    # garbage again and again as they load, and once more at the end.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # Windows writes to a file or a pipe in a code page, which lacks most characters.
    if sys.platform == "win32" and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if sys.argv[1:2] == ["stage"] and "DVC_STAGE" in os.environ:
        from facefold.cli.forking import run_stage

        run_stage(_run)
    else:
        _run()


def _run() -> None:
    from facefold.cli.commands import app

    try:
        app()
    except (UserError, OSError) as error:  # An OSError names its cause: a full disk, a permission.
        print(f"facefold: {error}", file=sys.stderr)
        sys.exit(2)


def __getattr__(name: str) -> Any:
    """`app`, which a stage that only hands itself on need not load."""
    if name != "app":
        raise AttributeError(f"module 'facefold.cli' has no attribute {name!r}")
    from facefold.cli.commands import app

    return app
