import csv

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facefold.datasets.tables import read_table
from facefold.errors import UserError

REQUIRED = [("path", "source"), "label"]
CLEAN = "path,label,subject\na.jpg,sad,NA\nb.jpg,1e3,007\n"
EXPECTED = {"path": ["a.jpg", "b.jpg"], "label": ["sad", "1e3"], "subject": ["NA", "007"]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nLabels, second round;;\n\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("path,label", "PATH,Label"),
        CLEAN.replace("b.jpg", "path,label,subject\nb.jpg"),
        ",path,label,subject\n0,a.jpg,sad,NA\n1,b.jpg,1e3,007",
    ],
)
def test_text_as_spreadsheets_save_it(lay, text):
    table = read_table(lay({"a.csv": text}) / "a.csv", REQUIRED)
    pd.testing.assert_frame_equal(table, pd.DataFrame(EXPECTED))


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Title"], [], ["Path", "Label", "Subject"], ["a.jpg", "sad", "NA"], []):
        sheet.append(row)
    sheet.append(["b.jpg", "1e3", 7])
    sheet["C6"].number_format = "000"
    book.save(tmp_path / "a.XLSX")
    assert read_table(tmp_path / "a.XLSX", REQUIRED).to_dict("list") == EXPECTED
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.XLSX")
    with pytest.raises(UserError, match="2 sheets"):
        read_table(tmp_path / "a.XLSX", REQUIRED)


def test_parquet_numbers_become_text(tmp_path):
    pd.DataFrame({"Source": ["a", "b"], "label": [3, None]}).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet", REQUIRED)
    assert table.to_dict("list") == {"source": ["a", "b"], "label": ["3", ""]}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "path,label\n", "no rows"),
        ("a.csv", "a.jpg,sad\n", "no column 'path'"),
        ("a.csv", "path,label,Label\na,b,c\n", "two columns named 'label'"),
        ("a.csv", "path,label\na,b.jpg,sad\n", "row 2 has more cells"),
        ("a.csv", 'path,label\na.jpg,"sad\nb.jpg,sad\n', "row 2 has a quote"),
        ("a.csv", 'path,label\na.jpg,"sad\nb.jpg,sad', "row 2 has a quote"),
        ("a.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("a.xlsx", CLEAN, "damaged"),
        ("a.parquet", CLEAN, "damaged"),
        ("a.xls", CLEAN, "save it as .xlsx"),
    ],
)
def test_an_ambiguous_table_is_refused_by_name(lay, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_table(lay({name: content}) / name, REQUIRED)


CELLS = st.text("ab0é顔 ,;\t|\"'\n\\=", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_any_cell_survives_any_separator(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("path", "label"), *rows])
    assert list(read_table(path, REQUIRED).itertuples(index=False, name=None)) == rows
