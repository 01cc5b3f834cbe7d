"""Progress bars and notices, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from facefold.progress import Progress

_LOG_SECONDS = 30  # Between lines, where standard error is a file and cannot be redrawn.


class _Bars(Progress):
    def __init__(self, display: bars.Progress) -> None:
        self.display = display
        self.tasks: dict[str, bars.TaskID] = {}
        self.logged = time.monotonic()

    def update(self, task: str, done: int, total: int) -> None:
        if not self.display.console.is_terminal:
            if time.monotonic() - self.logged > _LOG_SECONDS:
                self.notice(f"{task}: {done:,} of {total:,}")
                self.logged = time.monotonic()
        elif done < total:
            if task not in self.tasks:
                self.tasks[task] = self.display.add_task(task)
            self.display.update(self.tasks[task], completed=done, total=total)
        elif task in self.tasks:
            self.display.remove_task(self.tasks.pop(task))

    def notice(self, message: str) -> None:
        self.display.console.print(message, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    console = Console(stderr=True)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as display:
        yield _Bars(display)
