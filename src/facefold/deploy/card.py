"""A bundle's model card, in Markdown."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from facefold.analysis.comparison import strictness
from facefold.analysis.summary import summarise
from facefold.features.descriptors import DESCRIPTORS
from facefold.inference.bundle import Description
from facefold.protocols.registry import training_subjects
from facefold.records.record import NO_ANSWER, PROBABILITY, TABLES, Record, Tables
from facefold.records.run import DataInfo
from facefold.report.wording import CONFIDENCE, estimate, markdown, percent
from facefold.settings.recipe import Recipe

_FER = "FER-2013 (Goodfellow et al. 2013), images from the web, published without a licence"
_FERPLUS = f"{_FER}, with the FER+ votes of ten raters (Barsoum et al. 2016, MIT licence)"
_TERMS = {
    "fer2013": _FER,
    "ferplus": _FERPLUS,
    "ferplus-disputed": _FERPLUS,
    "ravdess": "RAVDESS (Livingstone and Russo 2018), CC BY-NC-SA 4.0: no commercial use",
    "cremad": "CREMA-D (Cao et al. 2014), under the Open Database License",
}
_TAUGHT = "It also learned from a teacher model, whose own terms may apply."
_BORROWED = "It builds on weights that were trained before, whose own terms may apply."
_CHECK_TERMS = "Check that the data's terms allow your use of the model."
_RESEARCH_ONLY = (
    "**Treat this model as for non-commercial research only.** Read the data's terms before you "
    "share it."
)
_LIMITS = """\
## Limits

- It reads expressions, not feelings. A face is poor evidence of what a person feels or intends.
- It always names one of its labels, also for a face that shows none of them.
- Accuracy differs with camera, light, pose, age and culture. Measure it on faces like yours with
  `facefold evaluate PATH --model BUNDLE`, and base no decision about a person on it.
- The EU AI Act (Regulation 2024/1689, Article 5) prohibits emotion recognition at work and in
  education, except for medical or safety reasons, and treats other uses as high-risk.
"""


def model_card(
    description: Description, records: Sequence[Record], scored_by: Record | None
) -> str:
    """`scored_by` is the record, if any, whose predictions are those of this very model."""
    # Of a learning curve, the last point is nearest to this model.
    records = sorted(records, key=strictness)
    records.sort(key=lambda record: -(training_subjects(record.run["protocol"]) or math.inf))
    run, origin = records[0].run, description.origin
    scores = [_scores(record, description) for record in records]
    whose = (
        f"The {scored_by.run['protocol']} row includes this very model (seed {origin['seed']})."
        if scored_by
        else "They come from models trained by the same recipe; this one was fitted afterwards."
    )
    if description.offsets:
        whose += "\nThey include the bundle's correction for class shares."
    rows = [
        f"| {record.run['protocol']} | {_tells(record)} | {own['n']:,} | {estimate(own)} | "
        f"{percent(own['mean_class_accuracy'])} | {_leak_free(own)} |"
        for record, own in zip(records, scores, strict=True)
    ]
    classes = [
        f"| {markdown(label)} | {own['support']:,} | {percent(own['precision'])} | "
        f"{percent(own['recall'])} |"
        for label, own in scores[0]["classes"].items()
    ]
    trained_on = [run["dataset"], *run["more_datasets"]]
    terms = dict.fromkeys(map(_terms, trained_on))
    is_restricted = any(data["restricted"] for data in trained_on)
    lines = [
        *_opening(description),
        "## Data",
        "",
        f"The recipe `{run['method']}`, trained and validated on {origin['samples']:,} samples of "
        f"{'; '.join(terms)}.",
        *_other_sources(Recipe.parse(run["recipe"], records[0].folder)),
        _RESEARCH_ONLY if is_restricted else _CHECK_TERMS,
        "",
        "## Accuracy",
        "",
        f"Each score has its {CONFIDENCE}. {whose}",
        "",
        "| Protocol | Tells | Samples | Accuracy | UAR | Without leaks |",
        "| --- | --- | ---: | ---: | ---: | ---: |",
        *rows,
        "",
        f"| Class, under {run['protocol']} | Answers | Precision | Recall |",
        "| --- | ---: | ---: | ---: |",
        *classes,
        "",
    ]
    return "\n".join([*lines, _LIMITS])


def imported_card(description: Description) -> str:
    lines = [
        *_opening(description),
        f"It was imported from {markdown(description.origin['file'])}. Its training data, its "
        "terms and its accuracy are unknown to facefold, and its probabilities are not calibrated.",
        "",
    ]
    return "\n".join([*lines, _LIMITS])


def _opening(description: Description) -> list[str]:
    crops, side = description.crops, description.preprocessing.side
    image = f"{'grey' if description.preprocessing.grey else 'colour'} {side}x{side}"
    sees = f"a {image} face"
    if crops.frames > 1:
        count = description.preprocessing.frames
        sees = f"{count} {image} frames of a face, over {crops.seconds:.1f} s,"
    labels = ", ".join(map(markdown, description.labels))
    lines = [f"Classifies {sees} as one of: {labels}."]
    if description.centre_on:
        lines.append(
            f"It adapts to one person: it must first be centred on {description.centre_on} "
            "unlabelled samples of theirs, with a mix of expressions like that of its data."
        )
    if crops.detector == "none":
        lines.append(
            "It learned from its data set's own crops, and its scores hold for those only."
        )
    elif crops.detector:
        lines.append(f"It was trained and scored behind the detector `{crops.detector}`.")
    return [f"# {markdown(description.name)}", "", *lines, ""]


def _scores(record: Record, description: Description) -> dict[str, Any]:
    """The record's figures, as they are once the bundle's offsets have moved its answers."""
    if not description.offsets:
        return record.metrics
    predictions = record.table("predictions").copy()
    names = [name for name in predictions if name.startswith(PROBABILITY)]
    labels = np.array([name.removeprefix(PROBABILITY) for name in names])
    offsets = dict(zip(description.labels, description.offsets, strict=True))
    odds = predictions[names].fillna(0).to_numpy() * np.exp([offsets.get(k, 0) for k in labels])
    answered = predictions["predicted"] != NO_ANSWER
    predictions["predicted"] = predictions["predicted"].mask(answered, labels[odds.argmax(1)])
    return summarise(
        Tables({name: record.table(name) for name in TABLES} | {"predictions": predictions})
    )


def _tells(record: Record) -> str:
    run = record.run
    where = f"; tested on {markdown(run['test_dataset']['name'])}" if run["test_dataset"] else ""
    return run["tells"] + where + ("; validation samples" if run["scored"] == "validation" else "")


def _leak_free(scores: dict[str, Any]) -> str:
    free = scores["leak_free"]
    return estimate(free) if free["interval"] else "all leaked"


def _terms(data: DataInfo) -> str:
    if data["synthetic"]:
        return "synthetic faces, so that it says nothing about real people"
    restricted = ", whose owners allow only research use" if data["restricted"] else ""
    return _TERMS.get(data["layout"], markdown(data["name"]) + restricted)


def _other_sources(recipe: Recipe) -> list[str]:
    """What else it learned from. Weights may come from a set that is for research only."""
    lines = []
    is_timm = recipe.input.descriptor not in (None, *DESCRIPTORS)
    if recipe.starts_from_ferplus:
        lines.append(f"Its features were learned from {_FERPLUS}.")
    elif recipe.model.pretrained or recipe.model.weights or is_timm:
        lines.append(_BORROWED)
    if recipe.training.teacher:
        lines.append(_TAUGHT)
    return lines
