"""The names and descriptions of runs."""

import re
from collections.abc import Mapping, Sequence
from itertools import count

from facefold.records.run import Head, data_sets
from facefold.tracking.runs import Run


def experiment_name(head: Head) -> str:
    """Such as `ravdess to jaffe: hog-svm, seeds 0 1 2`."""
    name = " + ".join(data["name"] for data in (head["dataset"], *head["more_datasets"]))
    if head["test_dataset"]:
        name += f" to {head['test_dataset']['name']}"
    marks = []
    if is_synthetic(head):
        marks.append("synthetic")
    if head["scored"] == "validation":
        marks.append("validation only")
    if marks:
        name += f" ({', '.join(marks)})"
    name += f": {head['label']}"
    if head["made"] == "elsewhere":
        name += " (made elsewhere)"
    if head["seeds"] != [0]:
        word = "seed" if len(head["seeds"]) == 1 else "seeds"
        name += f", {word} {' '.join(map(str, head['seeds']))}"
    return f"{head['dvc_experiment']}: {name}" if head["dvc_experiment"] else name


def is_synthetic(head: Head) -> bool:
    return any(data["synthetic"] for data in data_sets(head))


def distinct(name: str, params: Mapping[str, str], others: Sequence[Run]) -> str:
    """`name`, or if a run has it, with the settings that differ from that run's, or a number."""
    taken = {run.name: run for run in others}
    if name not in taken:
        return name
    first = taken[name].params
    changed = [f"{key}={value}" for key, value in params.items() if first.get(key, value) != value]
    if changed:
        name += f" [{', '.join(changed)[:60]}]"
    numbered = (f"{name} #{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in numbered if candidate not in taken)


def git_state(head: Head) -> str:
    commit = f"commit {head['git_commit'][:12]}" if head["git_commit"] else "no commit"
    if head["git_dirty"] is None:
        return commit
    return f"{commit}, with {'' if head['git_dirty'] else 'no '}uncommitted files"


def describe_experiment(head: Head) -> str:
    return (
        f"Each protocol of {code(head['label'])} is a run under **Child runs**, "
        f"with its plots and tables. Git: {git_state(head)}."
    )


def describe_protocol(head: Head, artifacts: str) -> str:
    """`artifacts` is the address of the run's files."""
    tells = f"What the score tells: {head['tells']}."
    files = f"Its plots and tables are under [Artifacts]({artifacts})."
    if len(head["fold_names"]) > 1:
        files += f" [One table]({artifacts}/folds.json) lists its folds."
    paragraphs = [f"{tells} {files} Git: {git_state(head)}.", *map(code, head["reasons"])]
    if head["command"] and len(head["command"]) < 4000:  # A tag's length is limited.
        paragraphs.append(code(head["command"]))
    return "\n\n".join(paragraphs)


def describe_fold(artifacts: str) -> str:
    return (
        "Its curves and trials are under **Model metrics**. The plots of all folds together are "
        f"under its protocol's [Artifacts]({artifacts})."
    )


def code(text: str) -> str:
    """So that Markdown leaves a user's text alone. A block would not wrap, but widen the page."""
    fence = "`" + max(re.findall("`+", text), key=len, default="")
    return f"{fence} {' '.join(text.splitlines())} {fence}"
