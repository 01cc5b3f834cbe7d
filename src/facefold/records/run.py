"""The contents of `run.json`. docs/records.md describes each field."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic validates no other before Python 3.12.


class DataInfo(TypedDict):
    name: str
    raw: str  # The folder that the paths of its sources start from.
    path: str  # What was read: that folder, or a table in it.
    archive: dict[str, str] | None  # The `file` that it was unpacked from, and its `sha256`.
    layout: str
    clips: bool
    synthetic: bool
    restricted: bool
    preparation: dict[str, Any]
    raw_digest: str
    faces_digest: str
    features_digest: str | None  # None where the predictions were made elsewhere.
    extract_seconds: float
    crop_size: NotRequired[int]  # The side of its face crops.
    channels: NotRequired[int]  # 1 if they are grey, or 3.
    identity_digest: NotRequired[str | None]  # Of the face-recognition model, if one was named.
    understood: NotRequired[dict[str, Any]]  # How the files were read.


class FitInfo(TypedDict):
    seed: int
    fold: str
    chosen: dict[str, Any]  # The settings that its search chose.
    temperature: float
    device: str
    fit_seconds: float
    predict_seconds: float
    key: NotRequired[str]  # A hash of all that decides the fit.
    threads: NotRequired[int]
    started: NotRequired[str]
    ran: NotRequired[dict[str, Any]]  # What the estimator decided itself, such as the SVM's loss.


class Head(TypedDict):
    """What is known before any fit."""

    format: int
    key: str  # Of this protocol's run of the experiment.
    experiment_key: str
    test_digest: str  # Equal for records that took the same test.
    experiment: str
    method: str
    label: str  # The method, told apart from its variants.
    made: Literal["trained", "bundle", "elsewhere"]
    recipe: dict[str, Any]  # Every setting, whether it acted or not.
    settings: dict[str, Any]  # Under dotted keys, only those that acted, less the searched ones.
    seeds: list[int]
    folds: int
    scored: Literal["test", "validation"]
    protocol: str
    protocols: list[str]  # The experiment's, each of which has a record beside this one.
    fold_names: list[str]
    tells: str
    reasons: list[str]  # Why it tells less than its protocol would, if it does.
    dataset: DataInfo  # The set that trains, or the first of several.
    test_dataset: DataInfo | None  # The set that is tested, if it is another.
    more_datasets: list[DataInfo]  # The rest of several.
    command: str | None  # Gives these predictions again. None for a model or data from Python.
    material_digest: str  # Of the samples, their features and their groups.
    threads: int
    code: dict[str, Any]
    git_commit: str | None
    git_dirty: bool | None  # Whether files were uncommitted; None where that is unknown.
    dvc_experiment: str | None
    platform: str
    versions: dict[str, str]
    started: str


class Run(Head):
    seconds: float
    device: str
    metrics: dict[str, Any]
    fits: list[FitInfo]
    audit: dict[str, Any]
    mistakes: list[dict[str, str]]
    doubts: NotRequired[list[dict[str, Any]]]  # The first labels that its answers contradict.
    saliency: list[str]
    files: dict[str, str]  # The SHA-256 of each other file of the record.


def data_sets(head: Head) -> list[DataInfo]:
    """Every data set of a record, with a separate test set last."""
    tested = [head["test_dataset"]] if head["test_dataset"] else []
    return [head["dataset"], *head["more_datasets"], *tested]


def data_roles(head: Head) -> list[str]:
    """What the column `set` of a record's sources calls each of `data_sets`."""
    more = [f"more_datasets.{number}" for number in range(len(head["more_datasets"]))]
    return ["dataset", *more, *(["test_dataset"] if head["test_dataset"] else [])]
