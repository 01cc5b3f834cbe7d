"""A bundle: a folder with an ONNX model, and all that is needed to feed it and read its answers."""

import copy
import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from facefold import shipped
from facefold.errors import UserError
from facefold.features.preprocessing import Preprocessing
from facefold.files import atomic, file_digest, read_json, value_digest, write_json
from facefold.outputs import check_writable, destination
from facefold.runtime import Runtime

FORMAT = 2
DESCRIPTION, MODEL, CARD, SEEN = "bundle.json", "model.onnx", "card.md", "seen.npy"
# In a centred model: its second input, and the tensor that this is taken from.
CENTRE, FEATURES = "centre", "centring.features"
BUNDLES = Path("bundles")
SHIPPED = shipped.FOLDER
_WRITING_SECONDS = 5


@dataclass(frozen=True)
class Crops:
    """The face crops that the model was trained on."""

    size: int
    align: bool = True
    # What made them: `none` for a data set's own crops, and None for the common crop as such.
    detector: str | None = None
    frames: int = 1
    seconds: float = 0.0  # How long the frames of one sample last.


@dataclass(frozen=True)
class Adapter:
    """How someone else's model takes images and gives its answers."""

    channels_first: bool
    bgr: bool
    mean: list[float]  # Of values from 0 to 255, for all channels or for each in the model's order.
    deviation: list[float]
    gives_probabilities: bool = False

    def inputs(self, clips: np.ndarray) -> np.ndarray:
        images = clips[:, 0, :, :, :: -1 if self.bgr else 1]
        scaled = (images - np.array(self.mean)) / np.array(self.deviation)
        return scaled.transpose(0, 3, 1, 2) if self.channels_first else scaled

    def logits(self, outputs: np.ndarray) -> np.ndarray:
        return np.log(outputs.clip(1e-30)) if self.gives_probabilities else outputs


@dataclass(frozen=True)
class Description:
    name: str
    labels: list[str]
    crops: Crops
    preprocessing: Preprocessing
    temperature: float = 1.0
    offsets: list[float] | None = None  # Added to the scaled logits, to change the classes' shares.
    adapter: Adapter | None = None
    centre_on: int | None = None  # How many samples of a person it needs before it can answer.
    origin: dict[str, Any] = field(default_factory=dict)


class Bundle:
    def __init__(
        self,
        description: Description,
        model: bytes,
        folder: Path | None = None,
        device: str | None = "cpu",
    ) -> None:
        self.description, self.model, self.folder = description, model, folder
        self.labels, self.crops = description.labels, description.crops
        self.centre: np.ndarray | None = None
        if description.centre_on:  # Until it has a person's centre, it gives no numbers.
            unknown = {CENTRE: np.full(1, np.nan, np.float32)}
            self._runtime = Runtime(model, FEATURES, device, unknown)
        else:
            self._runtime = Runtime(model, device=device)
        self.device = self._runtime.device

    def centred(self, samples: Iterable[np.ndarray]) -> "Bundle":
        """The model for one person, from crops (T, S, S, C) of theirs. No label is needed."""
        name, needed = self.description.name, self.description.centre_on
        if not needed:
            raise UserError(f"{name} was not trained with centre_on, so it cannot be centred.")
        total, count = np.zeros(1), 0
        for crops in samples:
            outputs = self._runtime(self.description.preprocessing(crops[None]))
            total, count = total + outputs[0, len(self.labels) :], count + 1
        if count < needed:
            raise UserError(
                f"{name} must be centred on {needed} samples of the person, but a face was found "
                f"in {count}; give more of their images or videos with --centre-on."
            )
        centred = copy.copy(self)  # It shares the session.
        centred.centre = (total / count).astype(np.float32)
        return centred

    @cached_property
    def digest(self) -> str:
        return value_digest([asdict(self.description), _sha256(self.model)])

    def logits(self, faces: np.ndarray) -> np.ndarray:
        """uint8 crops (N, T, S, S, C) to (N, labels). A model of stills averages over T."""
        count, frames = faces.shape[:2]
        if self.crops.frames == 1:
            faces = faces.reshape(count * frames, 1, *faces.shape[2:])
        values = self.description.preprocessing(faces)
        if adapter := self.description.adapter:
            logits = adapter.logits(self._runtime(adapter.inputs(values)))
        elif self.centre is not None:
            logits = self._runtime(values, **{CENTRE: self.centre})[:, : len(self.labels)]
        else:
            logits = self._runtime(values)
        if not np.isfinite(logits).all():
            raise UserError(f"{self.description.name} gave no numbers; check its input scaling.")
        return logits.reshape(count, -1, len(self.labels)).mean(1, dtype=float)

    def scores(self, faces: np.ndarray) -> np.ndarray:
        """Logits whose softmax at the bundle's temperature is its answer."""
        offsets = np.array(self.description.offsets or 0.0)
        return self.logits(faces) + offsets * self.description.temperature

    def probabilities(self, faces: np.ndarray) -> np.ndarray:
        scores = self.scores(faces) / self.description.temperature
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def was_trained_on(self, digests: Iterable[str]) -> np.ndarray | None:
        """For each sample's digest, whether the bundle learned from it; None if it cannot tell."""
        if self.folder is None or not (self.folder / SEEN).is_file():
            return None
        return np.isin(fingerprints(digests), np.load(self.folder / SEEN))

    def save(self, folder: Path, card: str, trained_on: np.ndarray | None = None) -> None:
        """`trained_on` are the samples' `fingerprints`, by which a score can leave them out."""
        check_target(folder)
        with atomic(destination(folder)) as draft:
            draft.mkdir()
            (draft / MODEL).write_bytes(self.model)
            (draft / CARD).write_bytes(card.encode())
            if trained_on is not None:
                np.save(draft / SEEN, np.unique(trained_on))
            head = {"format": FORMAT, "model_sha256": _sha256(self.model)}
            head["card_sha256"] = _card_digest(draft)
            write_json(draft / DESCRIPTION, head | asdict(self.description))


def load_bundle(folder: Path, device: str | None = "cpu") -> Bundle:
    if folder.suffix == ".onnx":
        raise UserError(f"{folder} is a bare model; wrap it as a bundle with `facefold import`.")
    if not (folder / DESCRIPTION).is_file():
        raise UserError(f"{folder} is no bundle; make one with `facefold export` or `import`.")
    try:
        values = read_json(folder / DESCRIPTION)
        if values.pop("format") > FORMAT:
            raise UserError(f"{folder} was written by a newer facefold; upgrade to read it.")
        expected = values.pop("model_sha256")
        values.pop("card_sha256", None)
        parts = {"crops": Crops, "preprocessing": Preprocessing, "adapter": Adapter}
        values |= {key: part(**values[key]) for key, part in parts.items() if values[key]}
        description = Description(**values)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{folder / DESCRIPTION} is damaged ({error}); copy it again.") from None
    model = (folder / MODEL).read_bytes()
    if _sha256(model) != expected:
        raise UserError(f"{folder / MODEL} is not the model that was bundled; copy it again.")
    return Bundle(description, model, folder.absolute(), device)


def find_bundle(model: str | Path | None) -> Path:
    """A bundle's folder; by default, or by its name, that of the shipped model."""
    shipped = model is None or (str(model) == SHIPPED.name and not Path(model).exists())
    return SHIPPED if shipped else Path(str(model))


def check_target(folder: Path) -> None:
    """A bundle replaces an older one or an empty folder, and nothing else."""
    is_free = not folder.exists() or (folder.is_dir() and _holds_a_bundle_at_most(folder))
    if not is_free or destination(folder) == Path.cwd():
        raise UserError(f"{folder} holds other files or is in use; name a new folder with --out.")
    if _has_edited_card(folder):
        raise UserError(
            f"{folder / CARD} was edited, and would be replaced; move it, or name a new folder "
            "with --out."
        )
    check_writable(folder)


def _has_edited_card(folder: Path) -> bool:
    if not (folder / CARD).exists():
        return False
    if expected := read_json(folder / DESCRIPTION).get("card_sha256"):
        return bool(_card_digest(folder) != expected)
    # Format 1 has no such hash. Its files were written, or copied, within moments of each other.
    card, description = ((folder / name).stat().st_mtime for name in (CARD, DESCRIPTION))
    return card > description + _WRITING_SECONDS


def _card_digest(folder: Path) -> str:
    """Git may change its line ends."""
    return _sha256((folder / CARD).read_bytes().replace(b"\r\n", b"\n"))


def _holds_a_bundle_at_most(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()}
    if not names:
        return True
    if not names <= {DESCRIPTION, MODEL, CARD, SEEN}:
        return False
    try:
        expected = read_json(folder / DESCRIPTION)["model_sha256"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return MODEL not in names or file_digest(folder / MODEL) == expected


def fingerprints(digests: Iterable[str]) -> np.ndarray:
    return np.array([int(_sha256(digest.encode())[:16], 16) for digest in digests], np.uint64)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
