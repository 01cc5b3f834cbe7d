"""A quiet Lightning Trainer that writes nothing, and that ends on a signal as any program would."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import torch

from facefold.models.neural.ranks import environment
from facefold.networks.hardware import freed_memory_kept, gains_from_bfloat16
from facefold.networks.process import handle_signal, quiet_loggers
from facefold.settings.training import Training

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
            devices=training.devices,
            strategy=shared if training.devices > 1 else "auto",
            precision="bf16-mixed" if gains_from_bfloat16(device) else "32-true",
            max_epochs=training.epochs,
            num_sanity_val_steps=0,
            callbacks=[signals, *callbacks],
            plugins=[environment(pl, rank)],
            default_root_dir=folder,
            logger=pl.loggers.logger.DummyLogger(),  # A module may count on having one.
            enable_checkpointing=any(
                isinstance(each, pl.callbacks.Checkpoint) for each in callbacks
            ),
            enable_progress_bar=False,
            enable_model_summary=False,
        )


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
