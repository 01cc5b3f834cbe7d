"""How a data set is read and cropped: an entry of `datasets` in `params.yaml`."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from facefold.settings.schema import Settings


class Preparation(Settings):
    """How a data set's files become face crops."""

    layout: str | None = None
    pattern: str | None = None
    detector: Literal["viola-jones", "yunet", "dlib", "none"] = "viola-jones"
    detector_weights: str | None = None
    align: bool = True
    size: Annotated[int, Field(ge=16, le=1024)] | None = None
    frames: PositiveInt = 8
    limit: Annotated[int, Field(ge=10)] | None = None

    def for_another_set(self) -> "Preparation":
        """The same treatment of faces, without what describes this set's files."""
        return Preparation(
            **self.model_dump(exclude_unset=True, exclude={"layout", "pattern", "limit"})
        )
