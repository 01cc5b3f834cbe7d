"""Labels, subjects and more, read from paths by a pattern such as `{subject}/{label}/*`."""

import re

import pandas as pd

from facefold.datasets.columns import RESERVED, tidy
from facefold.datasets.dataset import Samples
from facefold.datasets.roles import split_of
from facefold.datasets.tree import Tree, composed
from facefold.errors import UserError

_TOKEN = re.compile(r"(\{[A-Za-z]\w*\}|\*\*/|\*+|\?)")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def recognise(tree: Tree) -> bool:
    return False


def read(tree: Tree) -> Samples:
    if tree.pattern is None:
        raise UserError(
            "The layout 'pattern' needs a pattern; add --pattern '{subject}/{label}/*'."
        )
    expression = _compile(tree.pattern)
    found = {}
    for file in tree.media:
        path, folder = composed(file), file.rpartition("/")[0]
        # Without the extension first, lest it end up in a field.
        if match := expression.fullmatch(path.rpartition(".")[0]) or expression.fullmatch(path):
            found[file] = match.groupdict()
        elif folder in tree.series and (match := expression.fullmatch(composed(folder))):
            found[folder] = match.groupdict()
    rows = pd.DataFrame(list(found.values()), list(found), dtype=str).assign(source=list(found))
    if rows.empty:
        return Samples(rows)
    if "split" in rows:  # Folders are called train_set and the like.
        rows["split"] = rows["split"].map(
            {name: split_of(name) or name for name in set(rows["split"])}
        )
    rows, notes = tidy(rows)
    return Samples(rows, notes=notes)


def _compile(pattern: str) -> re.Pattern[str]:
    fields, parts = [], []
    for token in _TOKEN.split(composed(pattern).replace("\\", "/").removeprefix("./")):
        if token in _WILDCARDS:
            parts.append(_WILDCARDS[token])
        elif token.startswith("{") and _TOKEN.fullmatch(token):
            name = token[1:-1].lower()
            if name in RESERVED:
                raise UserError(f"The pattern uses the reserved name {token}; choose another.")
            parts.append(f"(?P={name})" if name in fields else f"(?P<{name}>[^/]+?)")
            fields.append(name)
        elif "{" in token or "}" in token:
            raise UserError(f"The pattern '{pattern}' has a stray brace; write fields as {{name}}.")
        else:
            parts.append(re.escape(token))
    if "label" not in fields:
        raise UserError(f"The pattern '{pattern}' has no {{label}}; put it where the label stands.")
    return re.compile("".join(parts), re.IGNORECASE)
