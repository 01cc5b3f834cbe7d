"""Borrowing what a whole process shares, and giving it back as it was."""

import logging
import os
import random
import signal
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from facefold.networks.gpus import installed_gpus


def seed_generators(seed: int) -> None:
    """All three, since a user's code may draw from any."""
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


@contextmanager
def generators_kept() -> Iterator[None]:
    """Random numbers drawn in the block are drawn again after it."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if installed_gpus():
            stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        if torch.backends.mps.is_available():
            stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        yield


@contextmanager
def process_kept() -> Iterator[None]:
    """Undo what the block does to the random generators, the environment, the warning filters and
    the handlers of Ctrl-C and SIGTERM."""
    with ExitStack() as stack:
        stack.enter_context(generators_kept())
        stack.enter_context(warnings.catch_warnings())
        stack.callback(_set_environment, dict(os.environ))
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(handle_signal, number, signal.getsignal(number))
        yield


def handle_signal(number: int, handler: Any) -> None:
    """Only the main thread has handlers, and None is one that Python cannot set."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and handler is not None and handler is not signal.getsignal(number):
        signal.signal(number, handler)


@contextmanager
def quiet_loggers(names: Iterable[str]) -> Iterator[None]:
    with ExitStack() as stack:
        for logger in map(logging.getLogger, names):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())
