"""The contents of `run.json`. Its reference in docs/run-json.md is made from these comments."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict  # pydantic validates no other before Python 3.12.


class DataInfo(TypedDict):
    """One data set."""

    name: str  # What reports call it.
    raw: str  # The folder that the paths of its sources start from.
    path: str  # What was read: that folder, or a table in it.
    archive: dict[str, str] | None  # The `file` that it was unpacked from, and its `sha256`.
    layout: str  # The reader that was used.
    clips: bool  # Whether its samples are clips.
    synthetic: bool  # Whether facefold drew its faces.
    restricted: bool  # Whether its terms forbid republishing the faces.
    preparation: dict[str, Any]  # How it was read and cropped, as in `params.yaml`.
    raw_digest: str  # A hash of its files.
    faces_digest: str  # A hash of its face crops.
    features_digest: str | None  # A hash of the model's input, unless predictions were handed in.
    extract_seconds: float  # The time that computing that input took.
    crop_size: NotRequired[int]  # The side of its face crops.
    channels: NotRequired[int]  # 1 if they are grey, or 3.
    identity_digest: NotRequired[str | None]  # A hash of the `identity_model`, if one was named.
    understood: NotRequired[dict[str, Any]]  # The classes, subjects and splits that were read.


class FitInfo(TypedDict):
    """One estimator on one fold under one seed."""

    seed: int  # One of `seeds`.
    fold: str  # One of `fold_names`.
    chosen: dict[str, Any]  # The settings that its search chose.
    temperature: float  # What its logits are divided by, fitted on validation samples.
    device: str  # Where it was fitted.
    fit_seconds: float  # The time that it took to search and train.
    predict_seconds: float  # The time that it took to predict.
    key: NotRequired[str]  # A hash of all that decides the fit.
    threads: NotRequired[int]  # The threads that it ran on.
    started: NotRequired[str]  # When it began, in ISO 8601.
    ran: NotRequired[dict[str, Any]]  # What the estimator decided itself, such as the kept epoch.


class Head(TypedDict):
    """What is known before any fit."""

    format: int  # The version of the record's format.
    key: str  # A hash of this protocol's run of the experiment.
    experiment_key: str  # A hash that the experiment's records share.
    test_digest: str  # A hash that is equal for records that took the same test.
    experiment: str  # The experiment's name.
    method: str  # The recipe's name.
    label: str  # What the report calls the method, to tell it from its variants.
    made: Literal["trained", "bundle", "elsewhere"]  # Fitted here, finished, or handed in.
    recipe: dict[str, Any]  # Every setting, whether it acted or not.
    settings: dict[str, Any]  # The settings that acted and were not searched, under dotted keys.
    seeds: list[int]  # Each fitted every fold.
    folds: int  # The number of folds that was asked of k-fold protocols.
    scored: Literal["test", "validation"]  # Which samples of each fold were scored.
    protocol: str  # The protocol's name.
    protocols: list[str]  # The experiment's protocols, each with a record beside this one.
    fold_names: list[str]  # The folds that the protocol drew.
    tells: str  # What the score tells, such as `new faces` or `known faces`.
    reasons: list[str]  # Why it tells less than its protocol would, if it does.
    dataset: DataInfo  # The set that trains, or the first of several.
    test_dataset: DataInfo | None  # The set that is tested, if it is another.
    more_datasets: list[DataInfo]  # The rest of several.
    command: str | None  # Gives these predictions again, unless Python objects took part.
    material_digest: str  # A hash of the samples, their features and their near-duplicates.
    threads: int  # Threads a fit.
    code: dict[str, Any]  # Hashes of the code that fitted it, and of the files that it names.
    git_commit: str | None  # The workspace's commit, if it has one.
    git_dirty: bool | None  # Whether files were uncommitted, if that is known.
    dvc_experiment: str | None  # Its name under `dvc exp run`.
    platform: str  # The operating system and the processor's architecture.
    versions: dict[str, str]  # The versions of Python, facefold and the main libraries.
    started: str  # When it began, in ISO 8601.


class Run(Head):
    """One experiment's result under one protocol."""

    seconds: float  # The sum of the fits' times, whenever they ran.
    device: str  # Where the first fit ran.
    metrics: dict[str, Any]  # Every score, as computed from the predictions.
    fits: list[FitInfo]  # One for each seed and fold.
    audit: dict[str, Any]  # What `facefold audit --json` finds in the tested set, or the first.
    mistakes: list[dict[str, str]]  # Examples of the commonest confusions, as in `pictures.npz`.
    doubts: NotRequired[list[dict[str, Any]]]  # The first labels that its answers contradict.
    saliency: list[str]  # The names of the saliency maps in `pictures.npz`.
    files: dict[str, str]  # The SHA-256 of each other file of the record.


def data_sets(head: Head) -> list[DataInfo]:
    """Every data set of a record, with a separate test set last."""
    tested = [head["test_dataset"]] if head["test_dataset"] else []
    return [head["dataset"], *head["more_datasets"], *tested]


def data_roles(head: Head) -> list[str]:
    """What the column `set` of a record's sources calls each of `data_sets`."""
    more = [f"more_datasets.{number}" for number in range(len(head["more_datasets"]))]
    return ["dataset", *more, *(["test_dataset"] if head["test_dataset"] else [])]
