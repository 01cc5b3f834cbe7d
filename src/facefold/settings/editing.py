"""Changing `params.yaml` while keeping the user's comments and layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap, CommentedSeq

from facefold.files import atomic
from facefold.settings.migration import without_features
from facefold.settings.params import Params


@contextmanager
def editing_params(workspace: Path) -> Iterator[Any]:
    """Yield the document. It is saved only if the block succeeds and leaves it valid."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100
    path = workspace / "params.yaml"
    document = yaml.load(path)
    yield document
    Params.parse(without_features(document), path.name)
    with atomic(path) as draft:
        yaml.dump(document, draft)


def put(document: Any, section: str, name: str, entry: dict[str, Any]) -> None:
    """Add an entry at the top of a section: the comment at its end belongs to the next one."""
    value = CommentedMap({key: _inline(item) for key, item in entry.items()})
    if len(entry) == 1:
        value.fa.set_flow_style()
    document[section].fa.set_block_style()
    document[section].insert(0, name, value)


def _inline(value: Any) -> Any:
    if not isinstance(value, list | dict):
        return value
    inline = CommentedSeq(value) if isinstance(value, list) else CommentedMap(value)
    inline.fa.set_flow_style()
    return inline
