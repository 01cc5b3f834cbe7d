import bz2
import gzip
import lzma

import numpy as np
import pytest

from facefold.datasets import fer2013_codes, pixel_table, read_dataset
from facefold.errors import UserError

LABELS = ["anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral"]
USAGE = ["Training"] * 5 + ["PublicTest", "PrivateTest"]
PIXELS = np.random.default_rng(0).integers(0, 256, (7, 48, 48), np.uint8)
PIXELS[3] = 0  # FER-2013 has flat images.
VOTES = """\
Usage,Image name,neutral,happiness,surprise,sadness,anger,disgust,fear,contempt,unknown,NF
Training,fer0000000.png,4,0,0,1,3,2,0,0,0,0
Training,,0,0,0,0,0,0,0,0,0,10
Training,fer0000001.png,1,4,1,1,1,1,1,0,0,0
Training,fer0000002.png,5,5,0,0,0,0,0,0,0,0
Training,fer0000003.png,2,0,0,0,0,0,0,0,8,0
PublicTest,fer0000004.png,0,0,0,0,0,0,0,9,0,0
PrivateTest,fer0000005.png,0,0,7,0,0,0,3,0,0,0
"""


@pytest.fixture(autouse=True)
def _our_images_stand_for_fer2013(monkeypatch, tmp_path_factory):
    sums = [fer2013_codes.checksum(str(code), image) for code, image in enumerate(PIXELS)]
    np.save(path := tmp_path_factory.getbasetemp() / "sums.npy", np.sort(np.uint32(sums)))
    monkeypatch.setattr(fer2013_codes, "CHECKSUMS", path)


def table(header="emotion,pixels,Usage", row="{code},{pixels},{usage}", pixels=PIXELS):
    rows = [
        row.format(code=n % 7, pixels=" ".join(map(str, image.flat)), usage=USAGE[n % 7])
        for n, image in enumerate(pixels)
    ]
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize(
    "files",
    [
        {"fer2013.csv": table()},
        {"fer2013/fer2013.csv": table().rstrip(), "fer2013/README": "", "__MACOSX/._a.csv": ""},
        {"icml_face_data.csv": table("emotion, Usage, pixels", "{code},{usage},{pixels}")},
        {"a.csv": table("\ufeffEmotion;Pixels;Usage", '{code};"{pixels}";{usage}\r') + ";;\r\n"},
        {"fer2013.csv.gz": gzip.compress(table().encode())},
        {"fer2013.csv.bz2": bz2.compress(table().encode())},
        {"fer2013.csv.xz": lzma.compress(table().encode(), preset=0)},
        {
            "a_train.csv": table("emotion,pixels", "0,{pixels}"),
            "a_test.csv": table("pixels", "{pixels}"),
            "fer2013.csv": table(),
        },
    ],
)
def test_every_form_of_the_table_reads_alike(lay, files):
    dataset = read_dataset(lay(files))
    assert (dataset.layout, dataset.cropped, dataset.clips) == ("fer2013", True, False)
    assert list(dataset.manifest) == ["id", "source", "label", "split"]
    assert dataset.manifest["label"].tolist() == LABELS
    assert dataset.manifest["split"].tolist() == ["train"] * 5 + ["validation", "test"]
    np.testing.assert_array_equal(dataset.pixels, PIXELS)
    np.testing.assert_array_equal(dataset.frames(6, 2)[1].pixels, PIXELS[6])
    assert len(dataset.files) == 1


def test_a_compressed_table_is_decompressed_once_until_it_changes(lay, tmp_path, monkeypatch):
    path, cache = tmp_path / "fer2013.csv.bz2", tmp_path / "cache"
    for pixels in (PIXELS, 255 - PIXELS):
        lay({path.name: bz2.compress(table(pixels=pixels).encode())})
        first = read_dataset(path, cache=cache)
        with monkeypatch.context() as patch:
            patch.delattr(pixel_table, "_read")
            again = read_dataset(path, cache=cache)
        assert again.manifest.equals(first.manifest)
        np.testing.assert_array_equal(again.pixels, pixels)


@pytest.mark.parametrize("limit", [2, 10, 100, 256])
def test_numbers_of_any_width_survive_across_batches(lay, limit):
    pixels = np.random.default_rng(limit).integers(0, limit, (40, 48, 48), np.uint8)
    dataset = read_dataset(lay({"a.csv": table(pixels=pixels)}) / "a.csv")
    np.testing.assert_array_equal(dataset.pixels, pixels)


@pytest.mark.parametrize("value", ["256", "300", "999", "1000", "-1", "1.5", "x", "", "1 2"])
def test_a_faulty_value_is_refused_with_its_row(lay, value):
    root = lay({"fer2013.csv": table().replace("\n3,0 ", f"\n3,{value} ")})
    with pytest.raises(UserError, match="row 5 is not 2,304 values from 0 to 255"):
        read_dataset(root)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"fer2013.csv": table()[:-500]}, "truncated.*row 8"),
        ({"fer2013.csv.gz": gzip.compress(table().encode())[:-500]}, "truncated"),
        ({"fer2013.csv": "version https://git-lfs.github.com/spec/v1\n"}, "Git LFS pointer"),
        ({"fer2013.csv": "emotion,pixels,Usage\n"}, "no sample"),
        ({"test.csv": table("pixels", "{pixels}")}, "no labels"),
        ({"a.csv": table(), "b.csv": table()}, "several label tables"),
        ({"fer2013new.csv": VOTES}, "images in fer2013.csv"),
    ],
)
def test_an_unusable_download_is_explained(lay, files, message):
    with pytest.raises(UserError, match=message):
        read_dataset(lay(files))


def test_a_part_of_fer2013_gets_its_names_under_any_file_name(lay):
    header, *rows = table().splitlines(keepends=True)
    dataset = read_dataset(lay({"mine.csv": header + rows[6] + rows[2]}))
    assert (dataset.layout, dataset.manifest["label"].tolist()) == ("fer2013", ["neutral", "fear"])


@pytest.mark.parametrize(
    ("text", "layout", "last"),
    [
        (table(pixels=255 - PIXELS), "pixels", "6"),
        (table(pixels=255 - PIXELS).replace("\n6,", "\n7,"), "pixels", "7"),  # ckextended.csv
        (table().replace("\n6,", "\n4,"), "fer2013-relabelled", "4"),
    ],
    ids=["other images", "eight codes", "other codes"],
)
def test_any_other_table_keeps_its_numbers(lay, text, layout, last):
    root = lay({"fer2013.csv": text})
    for dataset in (read_dataset(root), read_dataset(root, layout=layout)):
        assert (dataset.layout, dataset.cropped) == (layout, True)
        assert dataset.manifest["label"].tolist() == [*"012345", last]


def test_the_layout_that_is_named_gives_its_names_and_says_so(lay):
    dataset = read_dataset(lay({"a.csv": table(pixels=255 - PIXELS)}), layout="fer2013")
    assert dataset.manifest["label"].tolist() == LABELS
    assert "not FER-2013's rows" in dataset.notes[0]


def test_tables_of_pixels_have_any_size_columns_and_splits(lay):
    text = table("person,pixels,label", "p{code},{pixels},Happy", PIXELS[:2, :20, :20])
    dataset = read_dataset(lay({"train.csv": text, "test.csv": text}))
    assert dataset.manifest[["label", "subject", "split"]].to_numpy().tolist() == [
        ["happiness", subject, split] for split in ("test", "train") for subject in ("p0", "p1")
    ]
    np.testing.assert_array_equal(dataset.pixels[3], PIXELS[1, :20, :20])


def test_the_shipped_checksums_know_the_real_table(real_data, lay, monkeypatch):
    monkeypatch.undo()
    with bz2.open(real_data / "fer2013" / "fer2013.csv.bz2", "rt") as file:
        head = "".join(next(file) for _ in range(9))
    assert read_dataset(lay({"a.csv": head})).manifest["label"][7] == "happiness"


def test_the_contests_training_table_has_no_split(lay):
    root = lay({"train.csv": table("emotion,pixels", "{code},{pixels}")})
    assert "split" not in read_dataset(root).manifest


def test_jpeg_folders_take_the_split_from_the_name(lay):
    names = ["test/neutral/PublicTest_5", "test/sad/PrivateTest_5", "train/angry/Training_9"]
    dataset = read_dataset(lay(*(f"{name}.jpg" for name in names)))
    assert (dataset.layout, dataset.cropped) == ("fer2013", True)
    assert dataset.manifest["label"].tolist() == ["neutral", "sadness", "anger"]
    assert dataset.manifest["split"].tolist() == ["validation", "test", "train"]


def test_ferplus_joins_by_position_and_keeps_majorities(lay):
    root = lay({"fer2013.csv": table(), "fer2013new.csv": VOTES})
    original = read_dataset(root)
    assert original.layout == "fer2013"
    assert "--layout ferplus" in original.notes[0]
    for dataset in (read_dataset(root, layout="ferplus"), read_dataset(root / "fer2013new.csv")):
        assert dataset.manifest["label"].tolist() == ["happiness", "contempt", "surprise"]
        assert dataset.manifest["id"].tolist() == original.manifest["id"][[2, 5, 6]].tolist()
        assert dataset.manifest.filter(like="votes.").iloc[0].tolist() == [1, 4, 1, 1, 1, 1, 1, 0]
        np.testing.assert_array_equal(dataset.pixels, PIXELS[[2, 5, 6]])
        assert "2 without a majority, 2 voted unknown" in dataset.notes[0]
        assert [file.name for file in dataset.files] == ["fer2013.csv", "fer2013new.csv"]


def test_disputed_images_join_the_training_set_alone(lay):
    votes = {
        "Train": ["0,0,0,0,4,3,3,0,0,0", "0,0,0,0,2,3,0,0,5,0", "0,0,0,0,0,0,0,0,0,10"],
        "Valid": ["0,0,0,0,4,3,3,0,0,0", "9,1,0,0,0,0,0,0,0,0"],
        "Test": ["5,5,0,0,0,0,0,0,0,0", "0,9,1,0,0,0,0,0,0,0"],
    }
    for split, rows in votes.items():
        names = [f"fer{n:07d}.png" for n in range(len(rows))]
        text = "".join(f"{name},box,{row}\n" for name, row in zip(names, rows, strict=True))
        images = [f"FER2013{split}/{name}" for name in names]
        root = lay(*images, {f"FER2013{split}/label.csv": text})
    usual = read_dataset(root).manifest.set_index("id")
    wider = read_dataset(root, layout="ferplus-disputed").manifest.set_index("id")
    assert wider.loc[usual.index].equals(usual)
    assert wider.drop(usual.index)["label"].to_dict() == {"FER2013Train/fer0000000.png": "anger"}


def test_ferplus_refuses_votes_that_lost_a_row(lay):
    votes = VOTES.replace("Training,,0,0,0,0,0,0,0,0,0,10\n", "")
    with pytest.raises(UserError, match="row for row"):
        read_dataset(lay({"fer2013.csv": table(), "fer2013new.csv": votes}), layout="ferplus")


def test_ferplus_folders_have_no_header_and_a_quoted_box(lay):
    root = lay(
        "data/FER2013Train/fer0000000.png",
        "data/FER2013Valid/fer0028638.png",
        {
            "data/FER2013Train/label.csv": 'fer0000000.png,"(0, 0, 48, 48)",0,0,0,9,1,0,0,0,0,0\n',
            "data/FER2013Valid/label.csv": 'fer0028638.png,"(0, 0, 48, 48)",0,0,0,0,8,2,0,0,0,0\n',
        },
    )
    manifest = read_dataset(root).manifest
    assert manifest["label"].tolist() == ["sadness", "anger"]
    assert manifest["split"].tolist() == ["train", "validation"]


def test_the_real_votes_give_the_published_counts(real_data, lay):
    votes = (real_data / "fer2013" / "fer2013new.csv").read_text().splitlines()[1:]
    lists = {"Training": "Train", "PublicTest": "Valid", "PrivateTest": "Test"}
    for usage, name in lists.items():
        rows = [row.split(",", 2)[2] for row in votes if row.startswith(usage)]
        text = "".join(f"fer{n:07d}.png,box,{row}\n" for n, row in enumerate(rows))
        root = lay(f"FER2013{name}/fer0000000.png", {f"FER2013{name}/label.csv": text})
    counts = read_dataset(root).manifest["split"].value_counts().to_dict()
    assert counts == {"train": 25060, "validation": 3199, "test": 3153}
