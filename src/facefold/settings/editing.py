"""Changing `params.yaml` while keeping the user's comments and layout."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap, CommentedSeq

from facefold.files import write_text
from facefold.settings.migration import without_features
from facefold.settings.params import Params
from facefold.settings.schema import load_yaml


@contextmanager
def editing_params(workspace: Path) -> Iterator[Any]:
    """Yield the document. It is saved only if the block succeeds and leaves it valid."""
    document = round_trip().load(workspace / "params.yaml")
    yield document
    save_params(workspace, dumps(document))


def put(document: Any, section: str, name: str, entry: dict[str, Any]) -> None:
    """Add an entry at the top of a section: the comment at its end belongs to the next one."""
    value = CommentedMap({key: inline(item) for key, item in entry.items()})
    if len(entry) == 1:
        value.fa.set_flow_style()
    document[section].fa.set_block_style()
    document[section].insert(0, name, value)


def inline(value: Any) -> Any:
    if not isinstance(value, list | dict):
        return value
    flow = CommentedSeq(value) if isinstance(value, list) else CommentedMap(value)
    flow.fa.set_flow_style()
    return flow


def round_trip() -> YAML:
    """Reads and writes YAML with its comments, laid out as facefold's own files are."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def dumps(document: Any) -> str:
    round_trip().dump(document, stream := io.StringIO())
    return stream.getvalue()


def without_key(text: str, *path: str) -> str:
    """The YAML without one key and its value.

    A block is cut from the text, as ruamel would take the comments after it away too.
    """
    parent, mapping = None, (document := round_trip().load(text))
    for key in path[:-1]:
        parent, mapping = mapping, mapping[key]
    if mapping.fa.flow_style() or path[-1] not in dict(mapping.non_merged_items()):
        del mapping[path[-1]]
        return dumps(document)

    lines = text.splitlines(keepends=True)
    start, column = mapping.lc.key(path[-1])
    end = start + 1
    for number in range(start + 1, len(lines)):
        content = lines[number].lstrip()
        if content and not content.startswith("#"):
            if len(lines[number]) - len(content) <= column and not content.startswith(("- ", "}")):
                break
            end = number + 1
    del lines[start:end]
    if parent is not None and len(mapping) == 1:  # DVC takes no empty heading.
        heading = parent.lc.key(path[-2])[0]
        lines[heading] = lines[heading].replace(":", ": {}", 1)
    return "".join(lines)


def save_params(workspace: Path, text: str) -> None:
    Params.parse(without_features(load_yaml(text)), "params.yaml")
    write_text(workspace / "params.yaml", text)
