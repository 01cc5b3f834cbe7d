"""Tiny fits, for the tests of networks."""

from dataclasses import replace

import numpy as np
import toys

from facefold.models.registry import build_estimator

TABLE = toys.manifest()
STILLS = toys.samples(toys.images(TABLE), TABLE["label"].factorize()[0])
WITH_SUBJECTS = replace(STILLS, columns={"subject": TABLE["subject"].factorize()[0]})


def fit(changes, train=STILLS, validation=None, template=None, **options):
    own = {} if template is None else {"model": {"class": "tests:Own", "grid": 1, "args": {}}}
    recipe = toys.NET.changed(own).changed(changes)
    estimator = build_estimator(recipe, template)
    estimator.check()
    return estimator.fit(train, validation or train, 0, **options)


def scores(model, samples=STILLS):
    return model.logits(samples.features, samples.rows)


def accuracy(model, samples=STILLS):
    return (scores(model, samples).argmax(1) == samples.targets).mean()


def fades(count, seed):
    """Clips that brighten, and the very same frames reversed: only their order differs."""
    rng = np.random.default_rng(seed)
    clips = rng.integers(0, 90, (count, 4, 16, 16, 1)) + 50 * np.arange(4).reshape(4, 1, 1, 1)
    both = np.concatenate([clips, clips[:, ::-1]]).astype(np.uint8)
    return toys.samples(both, np.repeat([0, 1], count))
