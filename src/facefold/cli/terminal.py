"""What a command shows as it runs: progress bars, notices and a server's address."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from typer import launch

from facefold.progress import Progress

_LOG_SECONDS = 30  # Between lines, where standard error is a file and cannot be redrawn.


class _Lines(Progress):
    def __init__(self) -> None:
        self.logged = time.monotonic()

    def update(self, task: str, done: int, total: int) -> None:
        if time.monotonic() - self.logged > _LOG_SECONDS:
            self.notice(f"{task}: {done:,} of {total:,}")
            self.logged = time.monotonic()

    def notice(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)


class _Bars(Progress):
    """Rich is loaded for the first bar, so that work which needs none does not wait for it."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.display: Any = None
        self.tasks: dict[str, int] = {}

    def update(self, task: str, done: int, total: int) -> None:
        if done < total:
            self.display = self.display or self.stack.enter_context(_display())
            if task not in self.tasks:
                self.tasks[task] = self.display.add_task(task)
            self.display.update(self.tasks[task], completed=done, total=total)
        elif task in self.tasks:
            self.display.remove_task(self.tasks.pop(task))

    def notice(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)  # Rich keeps it above any bars.


def _display() -> Any:
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def showing_progress(printing: bool = False) -> Iterator[Progress]:
    """`printing` says that results are printed meanwhile, which would tear bars on one screen."""
    with ExitStack() as stack:
        has_room = sys.stderr.isatty() and not (printing and sys.stdout.isatty())
        yield _Bars(stack) if has_room else _Lines()


def announce(url: str, browser: bool) -> None:
    print(url, flush=True)
    if browser:
        launch(url)
