import random
from unicodedata import normalize

import pandas as pd
import pytest
from PIL import Image

from facefold.datasets import LAYOUTS, read_dataset
from facefold.errors import UserError
from facefold.labels import canonical_label, ordered
from facefold.media import MediaError


def column(dataset, name):
    return dataset.manifest[name].tolist()


def test_labels_have_one_spelling_and_one_order():
    labels = map(canonical_label, ["Pain", " Surprised", "ANGRY", "anger", "Bored", "calm"])
    assert ordered(labels) == ["anger", "surprise", "calm", "Bored", "Pain"]


def test_slips_of_spelling_split_no_class_and_other_names_stay(lay):
    labels = ["sad", "Sad.", "\uff53\uff41\uff44", "happy", "unhappy", "happy2", "suprise"]
    rows = "".join(f"{n}.jpg,{label},{n}.0\n" for n, label in enumerate(labels))
    dataset = read_dataset(lay("0.jpg", {"labels.csv": f"path,label,votes.sad\n{rows}"}))
    assert column(dataset, "label") == [*["sadness"] * 3, "happiness", *labels[4:]]
    assert column(dataset, "votes.sadness") == list(range(7))


def test_class_folders(lay):
    root = lay("Happy/1.jpg", "Happy/2.JPG", "Bored/trip/x.png", "cover.png", "Bored/raw.CR2")
    dataset = read_dataset(root)
    assert dataset.manifest.to_dict("list") == {
        "id": ["Bored/trip/x.png", "Happy/1.jpg", "Happy/2.JPG"],
        "source": ["Bored/trip/x.png", "Happy/1.jpg", "Happy/2.JPG"],
        "label": ["Bored", "happiness", "happiness"],
    }
    assert not any([dataset.clips, dataset.cropped, dataset.synthetic, dataset.restricted])
    assert dataset.notes == (
        "Images or videos not used: 1 (cover.png).",
        "Other files not read: 1 .cr2.",
    )


def test_class_folders_under_splits(lay):
    dataset = read_dataset(lay("Train/sad/1.jpg", "Train/sad/2.jpg", "val/sad/1.jpg", "test/1.jpg"))
    assert column(dataset, "split") == ["train", "train", "validation"]
    assert "test/1.jpg" in dataset.notes[0]


def test_numbered_frames_below_a_class_are_one_clip(lay):
    root = lay(*(f"{label}/take/{n}.png" for label in ("sad", "happy") for n in (1, 2, 10)))
    for dataset in (read_dataset(root), read_dataset(root, pattern="{label}/*")):
        assert column(dataset, "source") == ["happy/take", "sad/take"]
        assert (dataset.clips, len(dataset.files)) == (True, 6)
    assert len(read_dataset(root, pattern="{label}/*/*").manifest) == 6


def test_people_are_not_taken_for_classes(lay):
    with pytest.raises(UserError, match=r"--pattern '\{subject\}/\{label\}/\*'"):
        read_dataset(lay("p1/happy/a.jpg", "p2/sad/a.jpg"))


def test_linked_folders_are_followed_but_not_in_circles(lay):
    root = lay("store/a.jpg", "set/sad/b.jpg") / "set"
    (root / "happy").symlink_to(root.parent / "store")
    (root / "sad" / "loop").symlink_to(root)
    assert column(read_dataset(root), "id") == ["happy/a.jpg", "sad/b.jpg"]


def test_the_manifest_depends_on_neither_place_nor_system(lay):
    names = [f"{label}/{name}.jpg" for label in ("ému", "sad") for name in ("é", "f", "Z", "顔")]
    lay(*(f"here/{name}" for name in names))
    random.Random(0).shuffle(names)
    root = lay(*(f"there/too/deep/{normalize('NFD', name)}" for name in names))
    here, there = (read_dataset(root / name).manifest for name in ("here", "there"))
    pd.testing.assert_frame_equal(here[["id", "label"]], there[["id", "label"]])


def test_a_marker_file_makes_a_set_synthetic(lay):
    assert read_dataset(lay("a/1.jpg", "b/1.jpg", {"SYNTHETIC.txt": "Drawn."})).synthetic


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("{subject}/{label}/*", "{}/Happy/a.jpg"),
        ("shots\\{subject}\\{label}\\*.jpg", "shots/{}/happy/a.JPG"),
        ("{subject}/{label}/*", "wrapper/{}/happy/a.jpg"),
        ("**/{subject}_{label}", "a/b/{}_happy.png"),
        ("{subject}/{subject} (?)+{label}_*", "{0}/{0} (1)+happy_1_2.png"),
    ],
)
def test_patterns(lay, pattern, path):
    dataset = read_dataset(lay(path.format("007"), path.format("NA")), pattern=pattern)
    assert dataset.layout == "pattern"
    assert column(dataset, "subject") == ["007", "NA"]
    assert column(dataset, "label") == ["happiness"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "{subject}/*"}, r"no \{label\}"),
        ({"pattern": "{label/*"}, "stray brace"),
        ({"pattern": "{group}/{label}"}, "reserved"),
        ({"pattern": "x/{label}/*"}, "paths like 'a/1.jpg'"),
        ({"pattern": "{label}/*", "layout": "jaffe"}, "only one"),
        ({"layout": "jafe"}, "did you mean 'jaffe'"),
    ],
)
def test_wrong_options_are_explained(lay, options, message):
    with pytest.raises(UserError, match=message):
        read_dataset(lay("a/1.jpg", "b/1.jpg"), **options)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_reader_refuses_a_foreign_or_empty_folder(lay, tmp_path, layout):
    with pytest.raises(UserError):
        read_dataset(tmp_path, layout=layout)
    with pytest.raises(UserError):
        read_dataset(lay("portrait.jpg", "film.mp4"), layout=layout)


def test_an_archive_left_packed_is_pointed_out(lay):
    with pytest.raises(UserError, match=r"unpack faces\.zip"):
        read_dataset(lay("faces.zip"))


def test_a_table_that_is_picked_outranks_the_folders_and_keeps_attributes(lay):
    text = (
        "File,Emotion,Person,Split,age,group,votes.happy\n"
        "sad\\2.jpg,Happy,NA,Val,,x,3\n./sad/1.jpg,SAD,007,training,30,y,\n"
    )
    root = lay("sad/1.jpg", "sad/2.jpg", {"sheet.csv": text, "codes.csv": "label,code\nsad,1\n"})
    for dataset in (read_dataset(root, layout="table"), read_dataset(root / "sheet.csv")):
        assert dataset.manifest.to_dict("list") == {
            "id": ["sad/1.jpg", "sad/2.jpg"],
            "source": ["sad/1.jpg", "sad/2.jpg"],
            "label": ["sadness", "happiness"],
            "subject": ["007", "NA"],
            "split": ["train", "validation"],
            "age": ["30", ""],
            "table_group": ["y", "x"],
            "votes.happiness": [0, 3],
        }
        assert root / "sheet.csv" in dataset.files


def test_a_table_may_point_anywhere_and_spell_names_as_windows_allows(lay, tmp_path):
    text = f"path,label\n../a.jpg,x\n{tmp_path / 'b.jpg'},x\nZOË.jpg,x\nlost.jpg,x\n"
    root = lay("a.jpg", "b.jpg", normalize("NFD", "set/zoë.JPG"), {"set/labels.csv": text})
    dataset = read_dataset(root / "set")
    assert column(dataset, "id") == ["../a.jpg", "../b.jpg", "lost.jpg", "zoë.JPG"]
    assert all(dataset.frames(row, 1) for row in (0, 1, 3))
    assert dataset.notes == ("Listed but missing: 1 (lost.jpg).",)
    with pytest.raises(MediaError, match="does not exist"):
        dataset.frames(2, 1)


def test_letter_case_splits_neither_a_person_nor_a_class(lay):
    text = "path,label,subject\na.jpg,Pain,P1\nb.jpg,pain,p1\nc.jpg,pain,P1\nc.jpg,pain,P1\n"
    dataset = read_dataset(lay("a.jpg", "b.jpg", "c.jpg", {"labels.csv": text}))
    assert (column(dataset, "label"), column(dataset, "subject")) == (["pain"] * 3, ["P1"] * 3)
    assert len(dataset.notes) == 3


def test_parts_of_a_recording(lay, tmp_path):
    first, *rest = [Image.new("L", (8, 8), shade) for shade in range(0, 200, 20)]
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=500)
    text = "path;label;start;end\na.gif;x;;1,5\na.gif;y;0:02.5;0:00:04\na.gif;z;4;\n"
    dataset = read_dataset(lay({"labels.csv": text}))
    assert column(dataset, "id") == ["a.gif#t=,1.5", "a.gif#t=2.5,4.0", "a.gif#t=4.0"]
    times = [[frame.time for frame in dataset.frames(row, 2)] for row in range(3)]
    assert times == [[0, 1], [2.5, 3.5], [4, 4.5]]


def test_tables_named_after_splits_are_joined(lay):
    tables = {"train.csv": "path,label\na.jpg,x\n", "test.csv": "path,label\nb.jpg,x\n"}
    assert column(read_dataset(lay("a.jpg", "b.jpg", tables)), "split") == ["train", "test"]
    with pytest.raises(UserError, match="several label tables"):
        read_dataset(lay({"old.csv": "path,label\na.jpg,y\n"}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label,subject\nx/a.jpg,x,1\n\ny/b.jpg,y,\n", "row 4 has no subject"),
        ("path,label,split\nx/a.jpg,x,\ny/b.jpg,y,test\n", "row 2 has no split"),
        ("path,label,split\nx/a.jpg,x,trian\n", "row 2 .* did you mean 'train'"),
        ("path,label\nx/a.jpg,\n", "row 2 has no label"),
        ("path,label\n,x\n", "row 2 has no path"),
        ("path,label\nx/a.jpg,x\nx/a.jpg,y\n", "row 3 lists x/a.jpg again"),
        ("path,label\nx/a.jpg,x\nTotal,1\n", "row 3 names 'Total'"),
        ("path,label\nC:\\faces\\a.jpg,x\n", "give paths relative to"),
        ("path,label\nx/a.jpg,suprise\ny/b.jpg,Surprised\n", "row 2 .*'suprise'.*'surprise'"),
        ("path,label,votes.sad,votes.sadness\nx/a.jpg,x,1,2\n", "keep one column"),
        ("path,lable\nx/a.jpg,x\n", "rename 'lable'"),
        ("path,label,subjcet\nx/a.jpg,x,1\n", "'subjcet'.*'subject'"),
        ("path,label,start,end\nx/a.jpg,x,2,1\n", "row 2 does not end after"),
        ("path,label,start\nx/a.jpg,x,-1\n", "row 2 has the start '-1'"),
        ("path;label;start\nx/a.jpg;x;1,234\n", "decimals or thousands"),
        ("path;label;start\nx/a.jpg;x;0,5\ny/b.jpg;y;1.250\n", "decimals or thousands"),
        ('path,label\nx/a.jpg,"x\ny/b.jpg,y"\n', "row 2 .* line break"),
        ("path,label\nx/é.jpg,x\n".encode("cp1252"), "save it as 'CSV UTF-8'"),
    ],
)
def test_a_faulty_table_is_never_passed_over(lay, text, message):
    with pytest.raises(UserError, match=rf"sheet\.csv.*{message}"):
        read_dataset(lay("x/a.jpg", "y/b.jpg", {"sheet.csv": text}))
