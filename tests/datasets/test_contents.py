"""The published sets' traps that lie in the images, followed through to the prepared faces."""

import io
import shutil

import av
import numpy as np
import pytest
from PIL import Image

from facefold.auditing.findings import audit_faces
from facefold.datasets import read_dataset
from facefold.datasets.cropping import hash_sources, prepare_faces
from facefold.datasets.opening import open_raw
from facefold.settings.preparation import Preparation


def noise(seed, width=48, height=48):
    return np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)


def image(pixels, kind="PNG", mode="L"):
    Image.fromarray(pixels).convert(mode).save(content := io.BytesIO(), kind)
    return content.getvalue()


def video(seed, kind="mp4", codec="mpeg4"):
    with av.open(content := io.BytesIO(), "w", kind) as container:
        stream = container.add_stream(codec, 25, width=48, height=48)
        for number in range(5):
            frame = av.VideoFrame.from_ndarray(noise([seed, number]), "gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return content.getvalue()


@pytest.fixture
def prepare(lay, tmp_path_factory):
    def prepare(files):
        dataset, settings = (
            read_dataset(lay(files)),
            Preparation(detector="none", size=48, frames=2),
        )
        sources = hash_sources(dataset, dataset.root)
        return prepare_faces(dataset, sources, settings, tmp_path_factory.mktemp("faces"))

    return prepare


def copies(store):
    groups = store.manifest.groupby("group")["id"].agg(list)
    return [ids for ids in groups if len(ids) > 1]


def test_fer2013_has_flat_images_and_copies_across_splits_and_labels(prepare, tmp_path):
    images = [noise(0), noise(1), np.zeros((48, 48), int), noise(0), noise(1)]
    rows = zip("01202", images, ["Training"] * 3 + ["PublicTest", "PrivateTest"], strict=True)
    lines = [f"{code},{' '.join(map(str, pixels.flat))},{usage}" for code, pixels, usage in rows]
    store = prepare({"fer2013.csv": "\n".join(["emotion,pixels,Usage", *lines])})
    found = audit_faces(store, tmp_path / "audit").findings
    assert (found["distinct"], found["conflicts"]["exact"], found["blank_ids"]) == (3, 1, ["00002"])
    assert [found["leaks"][split]["exact"] for split in ("validation", "test")] == [1, 1]


def test_jaffes_palette_files_are_as_grey_as_the_rest(prepare):
    files = {"KA.AN1.39.tiff": "L", "KM.NE1.1.tiff": "P"}
    store = prepare({name: image(noise(0), "TIFF", mode) for name, mode in files.items()})
    np.testing.assert_array_equal(store.faces, np.tile(noise(0)[..., None], (2, 1, 1, 1, 1)))


def test_ckplus_sequences_differ_in_size_and_colour_beside_other_annotations(prepare):
    files = {}
    for n, (width, height, mode) in enumerate([(64, 49, "L"), (64, 48, "RGB"), (72, 48, "RGB")], 1):
        stem = f"S005/00{n}/S005_00{n}_000000"
        for frame in ("09", "10"):
            files[f"cohn-kanade-images/{stem}{frame}.png"] = image(
                noise(n, width, height), mode=mode
            )
        files[f"Emotion/{stem}10_emotion.txt"] = f"   {n}.0000000e+00\r\n"
        files[f"FACS/{stem}10_facs.txt"] = "   7.0000000e+00   0.0000000e+00\n"
        files[f"Landmarks/{stem}10_landmarks.txt"] = "   6.0e+00   6.0e+00\n"
    store = prepare(files)
    assert store.manifest["label"].tolist() == ["anger", "contempt", "disgust"]
    assert (set(store.manifest["status"]), store.faces.shape) == ({"ok"}, (3, 2, 48, 48, 1))


def test_kdefs_blanks_are_copies_though_filed_under_two_people(prepare):
    blank = image(np.zeros((76, 56), np.uint8), "JPEG", "RGB")
    larger = image(noise(0, 63, 97), "JPEG", "RGB")
    files = {"AF01/AF01SUFR.JPG": blank, "AM25/AM25DIFL.JPG": blank, "BM01/BM01ANS.JPG": larger}
    store = prepare(files)
    assert (copies(store), set(store.manifest["status"])) == ([["AF01SUFR", "AM25DIFL"]], {"ok"})


def test_rafdbs_identical_pairs_are_copies(prepare):
    seeds = {"1/train_00001": 0, "1/train_00002": 0, "2/test_0001": 1}
    store = prepare({f"{n}_aligned.jpg": image(noise(s), "JPEG") for n, s in seeds.items()})
    assert copies(store) == [["train_00001", "train_00002"]]


def test_ravdess_has_two_trials_with_the_same_frames(prepare):
    seeds = {"01-03-01-02-01-07": 0, "01-03-01-02-02-07": 0, "02-03-01-02-01-07": 1}
    store = prepare({f"Actor_07/01-{name}.mp4": video(seed) for name, seed in seeds.items()})
    assert (len(store.manifest), copies(store)) == (3, [list(seeds)[:2]])


def test_cremad_counts_no_frames_in_its_headers_and_takes_no_label_from_votes(prepare):
    codes = ["ANG", "DIS", "FEA", "HAP", "NEU", "SAD"]
    files = {f"VideoFlash/1001_DFA_{c}_XX.flv": video(n, "flv", "flv") for n, c in enumerate(codes)}
    with av.open(io.BytesIO(video(0, "flv", "flv"))) as container:
        assert container.streams.video[0].frames == 0
    files["VideoFlash/1001_DFA_SAD_XX.flv"] = "version https://git-lfs.github.com/spec/v1\n"
    files["AudioWAV/1001_DFA_ANG_XX.wav"] = "RIFF"
    files["processedResults/summaryTable.csv"] = '"",FileName,FaceVote\n1,1001_DFA_ANG_XX,F:S\n'
    files["processedResults/tabulatedVotes.csv"] = '"",A,fileName\n200001,0,1001_DFA_ANG_XX\n'
    manifest = prepare(files).manifest
    assert " ".join(manifest["label"]) == "anger disgust fear happiness neutral sadness"
    assert manifest["status"][:5].tolist() == ["ok"] * 5
    assert "1001_DFA_SAD_XX.flv is a Git LFS pointer" in manifest["status"][5]


def test_affectnet_mixes_formats_and_has_an_empty_and_a_missing_file(prepare):
    kinds = {"a.jpg": "JPEG", "b.JPG": "JPEG", "c.png": "PNG", "d.bmp": "BMP", "e.tif": "TIFF"}
    images = {name: image(noise(n, 50 + n), kinds[name]) for n, name in enumerate(kinds)}
    files = {f"Manually_Annotated_Images/1/{n}": c for n, c in {**images, "f.jpg": ""}.items()}
    files["training.csv"] = "".join(
        f"1/{n},1,1,9,9,1;2,1,0,0\n" for n in [*kinds, "f.jpg", "g.jpg"]
    )
    *readable, empty, missing = prepare(files).manifest["status"]
    assert readable == ["ok"] * 5
    assert ("f.jpg is empty" in empty, "g.jpg does not exist" in missing) == (True, True)


def test_afew_keeps_clips_whose_folder_of_faces_is_empty_and_one_actor_in_two_films(lay):
    films = "".join(
        f"<Sequence MovieTitle='{film}'><StartTime>00:00:0{n},000</StartTime>"
        "<Person NameOfActor='Actor A' AgeOfActor='40'/></Sequence>"
        for n, film in enumerate("XY")
    )
    clips = ["Train/Fear/000000000.avi", "Train/Happy/000001000.avi"]
    root = lay(*clips, {"Train/Train_6.xml": f"<AFEW>{films}</AFEW>"})
    (root / "Train/AlignedFaces/000000000").mkdir(parents=True)
    assert read_dataset(root).manifest["subject"].tolist() == ["Actor A"] * 2


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        ("fer2013", "train/sad/Training_1.jpg"),
        ("jaffe", "NA.AN1.211.tiff"),
        ("kdef", "AF01/AF01ANS.JPG"),
        ("ckplus", "CK+48/anger/S010_004_00000017.png"),
        ("rafdb", "1/train_00001_aligned.jpg"),
        ("ravdess", "Actor_01/01-01-01-01-01-01-01.mp4"),
        ("cremad", "VideoFlash/1001_DFA_ANG_XX.flv"),
        ("afew", "Train/Sad/001703120.avi"),
    ],
)
def test_a_set_is_recognised_in_its_archive(lay, tmp_path, monkeypatch, layout, name):
    monkeypatch.setenv("FACEFOLD_CACHE", str(tmp_path / "cache"))
    lay(f"in/set/{name}", f"in/__MACOSX/set/{name}", "in/set/Thumbs.db", "in/._set")
    lay({"in/set/documents/README.txt": "Terms"})
    shutil.make_archive(str(tmp_path / "download"), "zip", tmp_path / "in")
    dataset = open_raw(tmp_path / "download.zip", Preparation(), cropped=True)
    assert (dataset.layout, len(dataset.manifest)) == (layout, 1)
