"""Borrowing what a whole process shares, and giving it back as it was."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def quiet_loggers(names: Iterable[str]) -> Iterator[None]:
    with ExitStack() as stack:
        for logger in map(logging.getLogger, names):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield
