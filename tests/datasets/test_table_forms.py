"""The forms in which label tables come, and the tables that must not be taken for the truth."""

import io
import json

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from facefold.datasets import read_dataset
from facefold.errors import UserError
from facefold.media import MediaError

PREDICT = """source,frame,time,track,x,y,width,height,label,happiness,sadness,detector
happy/a.jpg,0,0.0,0,0,0,48,48,sadness,0.1,0.9,none
sad/b.jpg,0,0.0,0,0,0,48,48,sadness,0.1,0.9,none
"""
FOLDERS = ("happy/a.jpg", "sad/b.jpg")
SPLIT = ("test/1.jpg", "train/1.jpg")
CLIPS = [f"clips/0000{clip}/{frame}.jpg" for clip in (1, 2, 3) for frame in (1, 2)]


def found(dataset, *columns):
    return dataset.manifest[list(columns)].to_numpy().tolist()


@pytest.mark.parametrize(
    "tables",
    [
        {"metadata.csv": "file_name,label,split\ntest/1.jpg,happy,test\ntrain/1.jpg,sad,train\n"},
        {
            "test/metadata.csv": "file_name,label\n1.jpg,happy\n",
            "train/metadata.jsonl": '{"file_name": "1.jpg", "label": "sad"}\n',
        },
        {
            "test/_classes.csv": "filename, Happy, Sad, Unlabeled\n1.jpg, 1, 0, 0\nx.jpg,0,0,1\n",
            "train/_classes.csv": "filename, Happy, Sad\n1.jpg, 0, 1\n",
            "README.roboflow.txt": "Exported via roboflow.com\n",
        },
        {"metadata.csv": "file_name,label\ntest/1.jpg,happy\ntrain/1.jpg,sad\n"},
        {
            "labels.csv": "path,label\ntest/1.jpg,happy\ntrain/1.jpg,sad\n",
            "run.csv": "path,label,predicted\ntest/1.jpg,happy,sad\n",
        },
        {"test.txt": "test/1.jpg happy\n", "train.txt": "train/1.jpg\tsad\r\n"},
        {"test.txt": "path label\ntest/1.jpg happy\n", "train.csv": "pth,label\n1.jpg,sad\n"},
        {"lists/set_1_test.csv": "test/1 Happy\n", "lists/set_1_train.csv": "train/1 Sad\n"},
        {"meta/labels.csv": "image,label,split\n1.jpg,happy,test\n1.jpg,sad,train\n"},
        {"a.csv": "path,label,split\nC:\\x\\test\\1.jpg,happy,test\n/x/train/1.jpg,sad,train\n"},
    ],
)
def test_tables_beside_split_folders(lay, tables):
    dataset = read_dataset(lay(*SPLIT, tables))
    assert found(dataset, "source", "label", "split") == [
        ["test/1.jpg", "happiness", "test"],
        ["train/1.jpg", "sadness", "train"],
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "clips/00001 4\nclips/00002 4\nclips/00003 7\n"),
        ("list.txt", "00001 4\n00002 4\n00003 7\n"),
        ("list.txt", "/d/clips/00001 2 4\n/d/clips/00002 2 4\n/d/clips/00003 2 7\n"),
        ("anno/single/list.txt", "00001.mp4 4\n00002.mp4 4\n00003.mp4 7\n"),
        ("set_1.csv", "video_name,label\n1,4\n2,4\n3,7\n"),
    ],
)
def test_lists_of_clips(lay, name, text):
    root = lay(*CLIPS, {name: text})
    for path in (root, root / name):
        dataset = read_dataset(path)
        assert dataset.clips
        sources = [(dataset.root / source).resolve() for source in dataset.manifest["source"]]
        assert sources == [root / f"clips/0000{clip}" for clip in (1, 2, 3)]
        assert dataset.manifest["label"].tolist() == ["4", "4", "7"]


def test_a_list_takes_spaces_in_paths_and_labels(lay):
    root = lay("my photo 1.jpg", {"a.txt": "my photo 1.jpg happily surprised\n"})
    assert found(read_dataset(root), "id", "label") == [["my photo 1.jpg", "happily surprised"]]


def test_a_faulty_line_of_a_list_is_named(lay):
    with pytest.raises(UserError, match="row 2 is not a path and a label"):
        read_dataset(lay("a.jpg", {"a.txt": "a.jpg sad\nb.jpg\nc.jpg sad\n"}))


def test_a_third_column_is_not_guessed(lay):
    with pytest.raises(UserError, match="name them in a first line"):
        read_dataset(lay("a.jpg", "b.jpg", {"a.txt": "a.jpg 7 1\nb.jpg 8 0\n"}))


def test_a_table_apart_from_its_images(lay):
    text = "path,label\na.jpg,sad\nb.jpg,happy\nlost.jpg,sad\n"
    root = lay("set/images/a.jpg", "set/images/b.jpg", {"set/notes/labels.csv": text})
    table = root / "set/notes/labels.csv"
    assert read_dataset(root).manifest["source"].tolist()[:2] == ["images/a.jpg", "images/b.jpg"]
    assert read_dataset(table).frames(0, 1)
    lay("set/aligned/a.jpg", "set/aligned/b.jpg")
    with pytest.raises(UserError, match=r"aligned/a\.jpg or .*images/a\.jpg.*--images"):
        read_dataset(table)
    picked = read_dataset(table, images=root / "set/aligned")
    assert picked.manifest["source"][0] == "../aligned/a.jpg"


def test_affectnets_kaggle_edition_is_cropped_and_restricted(lay):
    text = ",pth,label,relFCs\n0,happy/a.jpg,happy,0.8\n1,sad/b.jpg,sad,0.7\n"
    dataset = read_dataset(lay(*FOLDERS, {"labels.csv": text}))
    assert (dataset.layout, dataset.cropped, dataset.restricted) == ("table", True, True)


def shard(shades, codes):
    cells = []
    for shade in shades:
        Image.new("RGB", (20, 20), (shade, 0, 0)).save(content := io.BytesIO(), "PNG")
        cells.append({"bytes": content.getvalue()[: 999 if shade else 9], "path": f"{shade}.png"})
    features = {"image": {"_type": "Image"}, "label": {"names": ["sad", "happy"]}}
    table = pa.table(
        {"image": cells, "label": codes},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    parquet.write_table(table, content := io.BytesIO(), row_group_size=2)
    return content.getvalue()


def test_parquet_shards_hold_images_and_class_names(lay):
    shards = {
        "data/test-00000-of-00001.parquet": shard([1, 2, 3], [1, -1, 0]),
        "data/train-00000-of-00002.parquet": shard([4, 5, 6], [0, None, 1]),
        "data/train-00001-of-00002.parquet": shard([7, 0], [1, 1]),
    }
    root = lay(shards, {"README.md": "A card."})
    with pytest.raises(UserError, match=r"00000-of-00002\.parquet, row 1 has no label"):
        read_dataset(root)
    dataset = read_dataset(lay({"data/train-00000-of-00002.parquet": shard([4, 5, 6], [0, 0, 1])}))
    assert [label[0] for label in dataset.manifest["label"]] == list("hssshhh")
    assert dataset.manifest["split"].tolist() == ["test"] * 2 + ["train"] * 5
    assert found(dataset, "id", "table_id")[1] == ["test-00000-of-00001.parquet#2", "3.png"]
    reds = [dataset.frames(row, 1)[0].pixels[0, 0, 0] for row in range(6)]
    np.testing.assert_array_equal(reds, [1, 3, 4, 5, 6, 7])
    with pytest.raises(MediaError):
        dataset.frames(6, 1)
    alone = read_dataset(root / "data/train-00001-of-00002.parquet")
    assert "Only 1 of the 2 files" in alone.notes[0]


@pytest.mark.parametrize(
    "files",
    [
        {"predictions.csv": PREDICT},
        {"out/predictions.csv": PREDICT},
        {"theirs.csv": "path,predicted\nhappy/a.jpg,sad\n"},
        {"theirs.csv": "path,happy,sad\nhappy/a.jpg,0,1\n"},
        {"findings.csv": "id,source,finding,other,score\nsad/b.jpg,sad/b.jpg,blank,,\n"},
        {"exclude.csv": "path\nsad/b.jpg\n", "exclude.txt": "sad/b.jpg\n"},
        {"README.txt": "Format\npath,label\n", "notes.txt": "Each image has one label of two\n"},
        {"classes.txt": "happy 0\nsad 1\n"},
    ],
)
def test_other_tables_never_become_the_truth(lay, files):
    dataset = read_dataset(lay(*FOLDERS, files))
    assert (dataset.layout, found(dataset, "label")) == ("folders", [["happiness"], ["sadness"]])


def test_our_predictions_are_no_data_set(lay):
    with pytest.raises(UserError, match="own predictions"):
        read_dataset(lay(*FOLDERS, {"p.csv": PREDICT}) / "p.csv")


@pytest.mark.parametrize(
    ("folders", "labels", "refused"),
    [
        ("happy happy sad", "happy sad sad", True),
        ("happy happy sad", "sad sad happy", True),
        ("happy happy sad", "0 1 1", True),
        ("pain pain rest", "pain rest rest", True),
        ("0 0 1", "0 1 1", True),
        ("happy happy sad", "Happiness happy SAD", False),
        ("happy happy sad", "1 1 0", False),
        ("happy happy sad", "froh froh traurig", False),
        ("anna anna ben", "happy sad sad", False),
    ],
)
def test_a_table_that_contradicts_the_class_folders_must_be_picked(lay, folders, labels, refused):
    paths = [f"{folder}/{name}.jpg" for folder, name in zip(folders.split(), "abc", strict=True)]
    lines = map(",".join, zip(paths, labels.split(), strict=True))
    root = lay(*paths, {"mine.csv": "\n".join(["path,label", *lines])})
    if refused:
        with pytest.raises(UserError, match=r"contradicts.*--layout table.*--layout folders"):
            read_dataset(root)
    assert read_dataset(root, layout="table" if refused else None).layout == "table"


def test_a_table_of_a_few_files_does_not_replace_the_class_folders(lay):
    with pytest.raises(UserError, match="only 1 of the 3"):
        read_dataset(lay(*FOLDERS, "sad/c.jpg", {"hard.csv": "path,label\nsad/c.jpg,sad\n"}))


def read_column(lay, column, values):
    cells = {"label": ["sad"] * len(values), column: values}
    rows = (f"{n}.jpg;" + ";".join(row) for n, row in enumerate(zip(*cells.values(), strict=True)))
    text = "\n".join([";".join(["path", *cells]), *rows])
    return read_dataset(lay("0.jpg", {"labels.csv": text}))


@pytest.mark.parametrize(
    ("column", "values", "distinct"),
    [
        ("subject", ["7", "007", "7.0", "7,0", "\uff17", "70"], 2),
        ("subject", ["Ann Lee", "ann\u00a0lee", "Ann  Lee", "Ann_Lee\u200b"], 1),
        ("subject", ["P1", "p01", "P_1", "P10"], 2),
        ("subject", ["NA", "Nan", "1_11", "11_1"], 4),
        ("subject", ["Zo\u00eb", "Zoe", "#7", "7"], 2),
        ("label", ["3", "3.0", "03", "-3"], 2),
        ("label", ["in pain", "In\u00a0pain", "in_pain", "none"], 2),
    ],
)
def test_spellings_are_merged_with_a_note(lay, column, values, distinct):
    dataset = read_column(lay, column, values)
    assert dataset.manifest[column].nunique() == distinct
    assert ("merged" in dataset.notes[0]) == (distinct < len(values))


@pytest.mark.parametrize(
    "gap", ["#N/A", "NaN", "-nan", "NaT", "N/A", "NULL", "#REF!", "Err:502", "<NA>", "-", "?"]
)
@pytest.mark.parametrize("column", ["label", "subject"])
def test_a_missing_value_is_no_name(lay, column, gap):
    with pytest.raises(UserError, match=f"row 3 has the {column} .* missing value"):
        read_column(lay, column, ["x", gap])


@pytest.mark.parametrize(
    "values", [["0.25", "-0.5"], ["0,25", "1"], ["2.5%", "9%"], range(-10, 11), range(101)]
)
def test_continuous_targets_are_refused(lay, values):
    with pytest.raises(UserError, match="continuous targets"):
        read_column(lay, "label", [str(value) for value in values] * 3)


def test_none_is_a_class_unless_it_is_rare(lay):
    assert read_column(lay, "label", ["x", "None"] * 3).manifest["label"].nunique() == 2
    with pytest.raises(UserError, match=r"row 5 .* missing value"):
        read_column(lay, "label", ["x", "x", "x", "None"])


def test_quotes_make_no_second_class(lay):
    assert set(read_column(lay, "label", ["happy", "'happy'"]).manifest["label"]) == {"happiness"}


@pytest.mark.parametrize(("sets", "is_split"), [(("train", "test"), True), (("train", "b"), False)])
def test_other_names_for_subject_and_split(lay, sets, is_split):
    text = "path,label,ParticipantID,set\na.jpg,x,1,{}\nb.jpg,y,2,{}\n".format(*sets)
    manifest = read_dataset(lay("a.jpg", "b.jpg", {"labels.csv": text})).manifest
    assert (manifest["subject"].tolist(), "split" in manifest) == (["1", "2"], is_split)


@pytest.mark.parametrize("name", ["{}Labels.csv", "{}set.csv"])
def test_a_splits_name_may_be_joined_to_another_word(lay, name):
    tables = {name.format(split): f"path,label\n{split}.jpg,x\n" for split in ("test", "train")}
    manifest = read_dataset(lay("test.jpg", "train.jpg", tables)).manifest
    assert manifest["split"].tolist() == ["test", "train"]


def test_several_labels_are_no_class(lay):
    with pytest.raises(UserError, match="several labels"):
        read_dataset(lay("a.jpg", {"metadata.jsonl": '{"file_name": "a.jpg", "label": [1, 2]}'}))


def test_many_codes_are_classes(lay):
    dataset = read_column(lay, "label", [str(code) for code in range(43)] * 3)
    assert dataset.manifest["label"].nunique() == 43
