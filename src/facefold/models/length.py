"""How long a network trains on a set of a given size: its batch, and the steps of an epoch."""

import math

from facefold.errors import UserError
from facefold.settings.training import Training

_USUAL_BATCH = 64
_LEAST_BATCH = 16  # Normalising over fewer samples is too noisy.


def batch_size(training: Training, samples: int) -> int:
    """Under a rule, `auto` gets the steps that a small set lacks first from smaller batches."""
    wanted, least_batches = training.batch, training.least_batches
    if wanted == "auto":
        wanted = _USUAL_BATCH
        if training.rule:
            least_batches = max(least_batches, training.rule.least_steps // training.epochs)
    largest = min(samples, max(samples // least_batches, _LEAST_BATCH))
    batch = min(wanted, largest - largest % training.devices)
    share, spare = divmod(batch, training.devices)
    if training.devices > 1 and (spare or share < 2):
        raise UserError(
            f"{training.devices} devices cannot each take an equal share, of two or more, of "
            f"{batch} samples; change training.batch or training.devices."
        )
    return batch


def epoch_steps(training: Training, samples: int, batch: int) -> int:
    """A rule changes the length of the epochs, not their number. So validating costs a small set
    no more than a large one, and its few validation samples choose among few epochs."""
    if training.steps:
        return training.steps
    steps, rule = samples // batch, training.rule
    if rule is None:
        return steps
    if rule.most_samples:
        steps = min(steps, rule.most_samples // (rule.count * batch))
    return max(steps, math.ceil(rule.least_steps / rule.count))
