"""A method's recipe: its input, model, training and search."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    field_validator,
    model_validator,
)

from facefold.errors import UserError, suggest
from facefold.labels import canonical_label
from facefold.settings.defaults import DEFAULTS
from facefold.settings.samplers import SAMPLERS
from facefold.settings.schema import Settings, dotted, load_yaml, override
from facefold.settings.training import Share, Training

SWIFT = "swift"  # The descriptor from our own network, trained on FER+.
# Their images taught that network, and set our crop.
FER_LAYOUTS = ("fer2013", "fer2013-relabelled", "ferplus", "ferplus-disputed")

_EPOCHS = "training.epochs"
_SHARED_BY_TRIALS: tuple[str, ...] = ("model.class", "training.votes", "training.columns")
_SHARED_BY_TRIALS += ("training.teacher", "training.teacher_share", "training.teacher_temperature")

# The model hub shows timm's models as `timm/NAME`.
NetworkName = Annotated[str, AfterValidator(lambda name: name.removeprefix("timm/"))]


class Input(Settings):
    """How face crops become what the model sees."""

    size: int = Field(default=80, ge=16, le=1024)
    frames: PositiveInt = 8
    grey: bool = True
    equalise: bool = False
    descriptor: NetworkName | None = None
    weights: str | None = None  # Of a timm descriptor.
    radius: int = Field(default=1, ge=1, le=8)
    probes: NonNegativeInt = 256


class Extraction(Input):
    """All that decides a feature tensor. Methods with equal extractions share the tensor."""

    backbone: str | None = None

    @property
    def kind(self) -> str:
        """A short name."""
        if name := self.backbone or self.descriptor:
            return name.split(".")[0]
        return f"{'grey' if self.grey else 'colour'}{self.size}"


class Model(Settings):
    name: NetworkName = "convnet"
    class_: str | None = Field(default=None, alias="class", pattern=r"^[\w.]+:\w+$")
    args: dict[str, Any] = {}
    C: PositiveFloat = 1.0
    solver: Literal["auto", "libsvm", "primal"] = "auto"
    pretrained: bool = False
    weights: str | None = None
    frozen: bool = False
    grid: PositiveInt = 1
    temporal: Literal["mean", "moments", "lstm", "bilstm", "own"] = "mean"
    hidden: PositiveInt = 128
    dropout: Share = 0.2
    members: PositiveInt = 1


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above zero where log is true.")
        return self


Domain = Annotated[
    Annotated[Range, Tag("range")] | Annotated[list[Any], Field(min_length=1), Tag("choices")],
    Discriminator(lambda value: "choices" if isinstance(value, list) else "range"),
]


class Search(Settings):
    sampler: Literal["none", "grid", *SAMPLERS] = "none"  # type: ignore[valid-type]
    trials: PositiveInt = 20
    space: dict[str, Domain] = {"training.learning_rate": Range(low=1e-5, high=0.1, log=True)}
    proxy: dict[str, Any] = {}
    prune: bool = True


class Recipe(Settings):
    paper: str | None = None
    classes: list[str] | None = Field(default=None, min_length=2)
    centre_on: PositiveInt | None = None  # Unlabelled samples of each subject.
    input: Input = Input()
    model: Model = Model()
    training: Training = Training()
    search: Search = Search()
    clips: dict[str, Any] = {}

    @field_validator("classes", mode="before")
    @classmethod
    def _spell_classes(cls, names: Any) -> Any:
        return [canonical_label(str(name)) for name in names] if isinstance(names, list) else names

    @model_validator(mode="after")
    def _check(self) -> Self:
        model = self.model
        if model.frozen and (model.class_ or not (model.pretrained or model.weights)):
            raise ValueError("model.frozen needs a timm backbone with pretrained: true or weights.")
        if model.class_ and (model.pretrained or model.weights):
            raise ValueError("a network named by model.class loads its own weights; pass it args.")
        if model.frozen and (model.args or model.grid > 1):
            raise ValueError("a frozen backbone takes no model.args, and only model.grid: 1.")
        if (start := self.training.start_size) and (model.frozen or model.class_):
            raise ValueError(f"{model.class_ or model.name} cannot start at size {start}.")
        if model.temporal == "own" and not model.class_:
            raise ValueError("model.temporal: own is for a network named by model.class.")
        return self

    @property
    def extraction(self) -> Extraction:
        frozen: dict[str, Any] = {"backbone": self.model.name, "weights": self.model.weights}
        return Extraction(**self.input.model_dump() | (frozen if self.model.frozen else {}))

    @property
    def starts_from_ferplus(self) -> bool:
        """Whether it, or any trial of its search, builds on the shipped model's weights."""
        if self.input.descriptor:
            return self.input.descriptor == SWIFT
        models = [self.model, *(self.changed(change).model for change in self.candidates())]
        is_ours = any(model.name == "swiftnet" for model in models)
        return is_ours and any(model.pretrained and not model.weights for model in models)

    def candidates(self) -> list[dict[str, Any]]:
        """Each choice and each end of a range in the search, as a change to the recipe."""
        space = self.search.space if self.search.sampler != "none" else {}
        return [
            {key: value}
            for key, domain in space.items()
            for value in ((domain.low, domain.high) if isinstance(domain, Range) else domain)
        ]

    def trial(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The changes that make it a trial of `settings`, which outrank the search's proxy."""
        proxy, rule = dict(self.search.proxy), self.training.rule
        if any(_is_within(key, {_EPOCHS}) for key in settings):
            proxy.pop(_EPOCHS, None)
        elif rule and isinstance(count := proxy.get(_EPOCHS), int) and count > 0:
            proxy[_EPOCHS] = rule.scaled(count).model_dump()
        return {**proxy, **settings}

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        return Recipe.parse(override(self.model_dump(), changes), "the recipe")

    def resolved(self, clips: bool) -> "Recipe":
        """The recipe as it runs on stills or on clips."""
        return self.changed({**(self.clips if clips else {}), "clips": {}})


def load_recipe(method: str | None, changes: Mapping[str, Any], workspace: Path) -> Recipe:
    """Read `method`: a YAML file, a name in the workspace's `pipelines/`, or a built-in name.

    Without one, every setting but the `changes` has its default.
    """
    path = _find(method, workspace) if method else None
    values = load_yaml(path) if path else {}
    origin = path.name if path else ""
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold the sections input, model, training and search.")
    defaults = {"search": {"space": Search().model_dump()["space"]}}
    recipe = Recipe.parse(override(override(defaults, values), changes), origin)
    changed = set(dotted(changes))
    # What the user sets must win on clips too, over the recipe's own `clips` section.
    kept = {key: value for key, value in recipe.clips.items() if not _is_within(key, changed)}
    recipe = recipe.model_copy(update={"clips": kept})
    for clips in (False, True):
        _check_search(recipe.resolved(clips), changed, origin or "the recipe")
    return recipe


def _is_within(key: str, changed: set[str]) -> bool:
    return any(key == other or key.startswith(f"{other}.") for other in changed)


def _find(method: str, workspace: Path) -> Path:
    if method.endswith((".yaml", ".yml")):
        if not Path(method).is_file():
            raise UserError(f"The recipe {method} does not exist.")
        return Path(method)
    folders = (DEFAULTS / "pipelines", workspace / "pipelines")
    known = {path.stem: path for folder in folders for path in folder.glob("*.yaml")}
    if method not in known:
        raise UserError(f"Unknown method '{method}'; {suggest(method, known)}")
    return known[method]


def _check_search(recipe: Recipe, changed: set[str], origin: str) -> None:
    """Refuse, before any training, a search that would fail or change nothing."""
    search = recipe.search
    if search.sampler == "none":
        return
    if not search.space:
        raise UserError(f"{origin}: search.space is empty; fill it, or set search.sampler to none.")
    ranges_only = search.sampler in SAMPLERS and SAMPLERS[search.sampler].ranges_only
    for key, domain in search.space.items():
        if key in changed:
            raise UserError(f"The search chooses {key}; to fix it, also set search.sampler=none.")
        if search.sampler == "grid" and isinstance(domain, Range):
            raise UserError(f"{origin}: a grid needs a list of values for {key}, not a range.")
        if ranges_only and isinstance(domain, list) and len(domain) > 1:
            raise UserError(
                f"{origin}: {search.sampler} searches ranges only, and {key} has a list of values; "
                "give it a low and a high, or choose another sampler."
            )
    for key in (*search.space, *search.proxy):
        if not key.startswith(("model.", "training.")) or key in _SHARED_BY_TRIALS:
            raise UserError(
                f"{origin}: trials share one input, one kind of model and the same labels, so "
                f"search.space and search.proxy cannot change {key}; compare it in a grid."
            )
        if key.startswith(f"{_EPOCHS}.") and not recipe.training.rule:
            raise UserError(
                f"{origin}: {key} is part of a rule, but {_EPOCHS} is a plain number here; name "
                f"{_EPOCHS} itself, or give it as a rule."
            )
    for candidate in recipe.candidates():
        if recipe.changed(recipe.trial(candidate)).extraction != recipe.extraction:
            raise UserError(
                f"{origin}: trials share one input, which {', '.join(candidate)} would change; "
                "compare it in a grid."
            )
