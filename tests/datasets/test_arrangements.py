"""A known set, arranged in many ways, is read rightly or refused. There is no third outcome."""

import io
import random
import re
from functools import cache

import numpy as np
import pytest
from PIL import Image

from facefold.datasets import read_dataset
from facefold.errors import UserError
from facefold.labels import canonical_label

CLASSES = [
    ("happy", "sad", "Neutral"),
    ("bored", "engaged"),
    ("0", "1", "2"),
    ("3 happy", "6 neutral"),
    ("wince", "squint"),
]
UNKNOWN_PEOPLE = ("zsofi", "tariq", "oyelaran")
PEOPLE = [("anna", "ben", "ngozi"), ("P01", "P02", "P03"), ("001", "002", "003"), UNKNOWN_PEOPLE]
SPLITS = [
    ("train", "val", "test"),
    ("train_set", "val_set", "test_set"),
    ("Training Data", "Dev Data", "Testing Data"),
]
EXTRAS = [("images",) * 2, ("2024-05-01", "2024-05-02"), ("session1", "session2")]
STILLS = ["{n}.png", "IMG_{n:04d}.png", "x{n}y{n}.png", "{label}_{n}.png"]


@cache
def image(seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (16, 16), np.uint8)
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def arrange(seed):
    """The files of one arrangement, and each sample's true label, subject and split."""
    rng = random.Random(seed)
    classes, people, splits, extras = map(rng.choice, (CLASSES, PEOPLE, SPLITS, EXTRAS))
    order = [level for level in ("split", "subject", "extra") if rng.random() < 0.5]
    name = rng.choice([*STILLS, "{n}.mp4", "take{n}"])
    # Words that say nothing in `tariq/wince_1.png` say nothing in `wince/tariq_1.png` either.
    is_telling = people != UNKNOWN_PEOPLE or classes in CLASSES[:2]
    if "{label}" not in name or not is_telling or rng.random() < 0.3:
        order.append("label")
    rng.shuffle(order)
    wrapper = rng.choice(["", "archive/", "My faces/v2/"])
    files, truth = {}, {}
    for person, split in zip(range(3), ("train", "validation", "test"), strict=True):
        for label in classes:
            for take in range(4):
                levels = {"split": splits[person], "subject": people[person], "label": label}
                levels["extra"] = extras[take % 2]
                number = len(truth) + 1
                parts = [*(levels[level] for level in order), name.format(n=number, label=label)]
                source = wrapper + "/".join(parts)
                frames = [f"/000{frame}.png" for frame in (1, 2)] if name == "take{n}" else [""]
                files |= {source + frame: image(number) for frame in frames}
                known_split = split if "split" in order else None
                truth[source] = (canonical_label(label), people[person], known_split)
    if rng.random() < 0.2:
        rows = [
            f"{source.removeprefix(wrapper)},{label},{person},{split or ''}\n"
            for source, (label, person, split) in truth.items()
        ]
        files[f"{wrapper}labels.csv"] = "path,label,subject,split\n" + "".join(rows)
    return files, truth, not name.endswith(".png")


def is_right(dataset, root, truth, clips):
    """Subjects may stay unknown. A split that the user made may not."""
    found = {}
    for row in dataset.manifest.to_dict("records"):
        source = (dataset.root / row["source"]).relative_to(root).as_posix()
        person = truth.get(source, [None] * 3)[1]
        found[source] = (row["label"], row.get("subject", person), row.get("split"))
    return found == truth and dataset.clips == clips


def test_each_arrangement_is_read_rightly_or_refused(lay):
    read = cured = 0
    for seed in range(SEEDS := 100):
        files, truth, clips = arrange(seed)
        root = lay({f"{seed}/{name}": content for name, content in files.items()}) / str(seed)
        try:
            dataset = read_dataset(root)
        except UserError as error:
            flags = re.findall(r"^  --(pattern|layout) '?([^'\n]*)", str(error), re.MULTILINE)
            offered = [read_dataset(root, **{flag: value}) for flag, value in flags]
            cured += any(is_right(dataset, root, truth, clips) for dataset in offered)
        else:
            if not is_right(dataset, root, truth, clips):
                pytest.fail(f"{next(iter(files))} (seed {seed}) is misread:\n{dataset.describe()}")
            read += 1
    # Refusing everything would pass too, so most must be read, or come with a flag that is right.
    assert read > SEEDS / 2
    assert read + cured > 0.9 * SEEDS
