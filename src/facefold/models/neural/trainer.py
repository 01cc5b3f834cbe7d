"""A quiet Lightning Trainer that writes nothing, and that ends on a signal as any program would."""

import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, TypeVar

import torch

from facefold.errors import UserError
from facefold.models.neural.ranks import environment
from facefold.networks.gpus import chosen_gpus
from facefold.networks.hardware import freed_memory_kept, precision
from facefold.networks.process import handle_signal, quiet_loggers
from facefold.settings.training import Training

T = TypeVar("T")

_PACKAGES = ("pytorch_lightning", "lightning_fabric", "lightning.pytorch", "lightning.fabric")
_TERMINATED = 128 + signal.SIGTERM


@contextmanager
def quiet_trainer(
    pl: ModuleType, training: Training, device: torch.device, rank: int, callbacks: list[Any]
) -> Iterator[Any]:
    """`pl` is either of Lightning's packages."""
    # Each member of an ensemble has its own backward pass, which leaves the rest unused.
    shared = pl.strategies.DDPStrategy(find_unused_parameters=True)
    with (
        TemporaryDirectory() as folder,  # For what a module's own callbacks write.
        quiet_loggers(_PACKAGES),
        warnings.catch_warnings(),
        torch.enable_grad(),
        torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True),
        freed_memory_kept(),
        _usual_signals(pl) as signals,
    ):
        warnings.filterwarnings("ignore", module="|".join(_PACKAGES))
        yield pl.Trainer(
            accelerator=device.type,
            devices=_gpus(training.devices) if device.type == "cuda" else training.devices,
            strategy=shared if training.devices > 1 else "auto",
            max_epochs=training.epochs,
            num_sanity_val_steps=0,
            callbacks=[signals, *callbacks],
            plugins=[environment(pl, rank), _precision(pl, device)],
            default_root_dir=folder,
            logger=pl.loggers.logger.DummyLogger(),  # A module may count on having one.
            enable_checkpointing=any(
                isinstance(each, pl.callbacks.Checkpoint) for each in callbacks
            ),
            enable_progress_bar=False,
            enable_model_summary=False,
        )


def _gpus(count: int) -> list[int]:
    return [gpu.index for gpu in chosen_gpus()[:count]]


def _precision(pl: ModuleType, device: torch.device) -> Any:
    name = {torch.bfloat16: "bf16-mixed", torch.float16: "16-mixed"}.get(precision(device))
    return pl.plugins.MixedPrecision(name, device.type) if name else pl.plugins.Precision()


def loss_scale(trainer: Any, device: torch.device) -> torch.Tensor:
    """What a loss is multiplied by, so that its gradients do not vanish in float16."""
    one, scaler = torch.ones((), device=device), trainer.scaler
    return one if scaler is None else scaler.scale(one)


def repeatably(train: Callable[[], T]) -> T:
    """Train with only those kernels that repeat exactly. A network that needs another fails in its
    first step, and starts again with torch's warning in place of the error."""
    try:
        with _deterministic(warn_only=False):
            return train()
    except (RuntimeError, UserError) as error:  # The second has a user's code as its cause.
        if "use_deterministic_algorithms" not in str(error.__cause__ or error):
            raise
    with _deterministic(warn_only=True):
        return train()


@contextmanager
def _deterministic(warn_only: bool) -> Iterator[None]:
    memory: Any = torch.utils.deterministic
    was_on, fills = torch.are_deterministic_algorithms_enabled(), memory.fill_uninitialized_memory
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=warn_only)
    memory.fill_uninitialized_memory = False  # It would cost a kernel for each new tensor.
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)
        memory.fill_uninitialized_memory = fills


@contextmanager
def _usual_signals(pl: ModuleType) -> Iterator[Any]:
    """Lightning answers SIGTERM with exit status 0, and turns Ctrl-C into an exit.

    Yields a callback that takes SIGTERM back as soon as Lightning has taken it.
    """
    handler = signal.getsignal(signal.SIGTERM)
    if handler is signal.SIG_DFL:
        handler = _terminate
    try:
        yield pl.callbacks.LambdaCallback(
            on_train_start=lambda trainer, module: handle_signal(signal.SIGTERM, handler)
        )
    except pl.utilities.exceptions.SIGTERMException:
        sys.exit(_TERMINATED)
    except SystemExit as ending:
        if isinstance(ending.__context__, KeyboardInterrupt):
            raise ending.__context__ from None
        raise


def _terminate(number: int, frame: Any) -> None:
    sys.exit(_TERMINATED)
