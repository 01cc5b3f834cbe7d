"""Whatever people and classes are called, each way of listing them reads back the same."""

import csv

from hypothesis import given, settings
from hypothesis import strategies as st

from facefold.datasets import read_dataset

NAMES = st.sampled_from(["007", "1e3", "=a", "é 顔", "a,b;c", "{x}", "it's"])
SUBJECTS = NAMES | st.sampled_from(["NA", "Nan"])
ROWS = st.lists(
    st.tuples(SUBJECTS, NAMES, st.sampled_from(["jpg", "JPG", "HEIC", "mp4"])), min_size=1
)


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    ROWS, st.sampled_from(",;\t"), st.sampled_from("/\\"), st.sampled_from(["utf-8", "utf-8-sig"])
)
def test_a_pattern_and_a_table_agree(tmp_path_factory, rows, separator, slash, encoding):
    root = tmp_path_factory.mktemp("set")
    expected = sorted(
        [f"{subject}/{label}/{n}.{suffix}", label, subject]
        for n, (subject, label, suffix) in enumerate(rows)
    )
    for path, *_ in expected:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    with (root / "labels.csv").open("w", encoding=encoding, newline="") as file:
        body = [[path.replace("/", slash), *rest] for path, *rest in reversed(expected)]
        csv.writer(file, delimiter=separator).writerows([["Path", "LABEL", "Subject"], [], *body])
    for pattern in (None, "{subject}/{label}/*"):
        manifest = read_dataset(root, pattern=pattern).manifest
        assert manifest[["id", "label", "subject"]].to_numpy().tolist() == expected
