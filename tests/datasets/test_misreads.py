"""Folders that are easily misread, and honest ones that look like them."""

import io
import json
import re

import numpy as np
import pytest
from PIL import ExifTags, Image

from facefold.auditing.audit import audit
from facefold.datasets import LAYOUTS, read_dataset
from facefold.datasets.cropping import cached_faces
from facefold.datasets.opening import open_other, open_raw
from facefold.errors import UserError
from facefold.outputs import DRAWN
from facefold.progress import Progress
from facefold.settings.layouts import LAYOUT_NAMES
from facefold.settings.params import Params
from facefold.settings.preparation import Preparation
from facefold.workspace.plan import write_plan


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FACEFOLD_CACHE", str(tmp_path_factory.mktemp("cache")))


def photo(seed, camera=None):
    exif = Image.Exif()
    if camera:
        exif[ExifTags.Base.Model] = camera
    pixels = np.random.default_rng(seed).integers(0, 256, (48, 48), np.uint8)
    Image.fromarray(pixels).save(content := io.BytesIO(), "JPEG", exif=exif)
    return content.getvalue()


def paths(form, labels=("happy", "sad"), people=("anna", "ben", "carl"), takes=2):
    """Each person is in one split. `code` counts the labels, and `n` the files."""
    cells = [
        {"who": who, "split": split, "label": label, "code": code, "take": take}
        for who, split in zip(people, ("train", "val", "test"), strict=True)
        for code, label in enumerate(labels)
        for take in range(1, takes + 1)
    ]
    return [form.format(n=n, **cell) for n, cell in enumerate(cells, 1)]


def understood(root, **preparation):
    return open_raw(root, Preparation(**preparation), cropped=True).understood


def offers(root):
    """The flags of a refusal, as the keywords of `understood`."""
    with pytest.raises(UserError) as refusal:
        read_dataset(root)
    flags = re.findall(r"^  --(pattern|layout) '?([^'\n]*)", str(refusal.value), re.MULTILINE)
    return [{flag: value} for flag, value in flags]


BOTH = {"happiness": 6, "sadness": 6}
SPLIT = {"train": 4, "validation": 4, "test": 4}


def test_what_was_understood_is_said_and_stored(lay):
    said = []
    progress = type("Listener", (Progress,), {"notice": lambda self, text: said.append(text)})()
    root = lay(*paths("set/{split}/{who}/{label}/x{n}.png"), "set/cover.png") / "set"
    raw = open_raw(root, Preparation(pattern="{split}/{subject}/{label}/*"), True, progress)
    assert said == [
        "set: 12 stills, read by the pattern '{split}/{subject}/{label}/*'.\n"
        "  Classes: happiness 6, sadness 6\n"
        "  Subjects: 3\n"
        "  Splits: train 4, validation 4, test 4\n"
        "  Images or videos not used: 1 (cover.png)."
    ]
    assert cached_faces(raw).info["understood"] == json.loads(json.dumps(raw.understood))


def test_a_misspelt_layout_is_refused_by_the_first_stage(tmp_path, monkeypatch):
    assert set(LAYOUT_NAMES) == set(LAYOUTS)
    monkeypatch.chdir(tmp_path)
    params = {name: {} for name in Params.model_fields} | {"datasets": {"a": {"layout": "kdeff"}}}
    (tmp_path / "params.yaml").write_text(json.dumps(params))
    with pytest.raises(UserError, match="did you mean 'kdef'"):
        write_plan()


def test_the_audit_sees_every_copy_in_a_published_set_that_its_user_split(lay):
    files = {f"train/happy/train_{n:05d}_aligned.jpg": photo(n) for n in range(10, 20)}
    for split in ("train", "test"):
        files |= {f"{split}/sad/test_{n:04d}_aligned.jpg": photo(n) for n in range(10)}
    found = audit(lay(files)).findings
    assert (found["samples"], found["leaks"]["test"]["exact"]) == (30, 10)


@pytest.mark.parametrize(
    ("layout", "form", "labels"),
    [
        ("fer2013", "{split}/{label}/Training_{n}.jpg", ("happy", "sad")),
        ("rafdb", "{split}/{label}/train_{n:05d}_aligned.jpg", ("4", "5")),
        ("ckplus", "{split}/{label}/S{n:03d}_001_00000001.png", ("happy", "sad")),
        ("jaffe", "{split}_set/KA.{label}1.{n}.tiff", ("HA", "SA")),
        ("kdef", "{split}/AF{n:02d}{label}S.JPG", ("HA", "SA")),
        ("ravdess", "{split}/01-01-{label}-01-01-01-{n:02d}.mp4", ("03", "04")),
        ("cremad", "{label}/{split}/1{n:03d}_DFA_{label}_XX.flv", ("HAP", "SAD")),
    ],
)
def test_split_folders_outrank_published_names(lay, layout, form, labels):
    found = understood(lay(*paths(form, labels)))
    assert (found["layout"], found["classes"], found["splits"]) == (layout, BOTH, SPLIT)


def test_a_name_that_repeats_is_dropped_only_as_a_true_copy_in_its_own_split(lay):
    seeds = {"train/a": 0, "train/b": 0, "train/c": 1, "test": 0}
    root = lay({f"{folder}/KA.HA1.1.jpg": photo(seed) for folder, seed in seeds.items()})
    kept = read_dataset(root).manifest["source"].str.removesuffix("/KA.HA1.1.jpg")
    assert kept.tolist() == ["test", "train/a", "train/c"]


def test_published_files_outside_the_split_folders_are_not_passed_over(lay):
    with pytest.raises(UserError, match=r"spare/KM\.SA1\.3\.tiff in none"):
        read_dataset(lay("train/KA.HA1.1.tiff", "test/KL.SA1.2.tiff", "spare/KM.SA1.3.tiff"))


@pytest.mark.parametrize(
    "extra", ["sad/KM.HA1.99.tiff", "happy/mine.tiff", "sad/KA.SA1.3 copy.tiff"]
)
def test_class_folders_that_differ_from_published_names_give_two_readings(lay, extra):
    root = lay("happy/KA.HA1.1.tiff", "sad/KA.SA1.3.tiff", "sad/KL.SA1.4.tiff", extra)
    assert offers(root) == [{"layout": "folders"}, {"layout": "jaffe"}]
    assert understood(root, layout="folders")["samples"] == 4


def test_a_table_without_splits_takes_those_of_its_folders(lay):
    names = paths("{split}/{n}.jpg")
    root = lay(*names, {"labels.csv": "path,label\n" + "".join(f"{name},x\n" for name in names)})
    assert understood(root)["splits"] == SPLIT


def test_ckplus_in_classes_of_other_names_keeps_its_subjects(lay):
    found = understood(lay(*paths("{label}/S{n:03d}_001_00000001.png", ("3 happy", "6 neutral"))))
    assert (found["classes"], found["subjects"]) == ({"3 happy": 6, "6 neutral": 6}, 12)


def test_published_names_that_cannot_be_read_leave_the_class_folders(lay):
    assert offers(lay(*paths("{code}/train_{n:05d}_aligned.jpg"))) == [{"layout": "folders"}]


@pytest.mark.parametrize(
    "form",
    [
        "{split}_set/{label}/{n}.jpg",
        "{split}set/{label}/{n}.jpg",
        "FER2013{split}/{label}/{n}.jpg",
        "{label}/{split}/{n}.jpg",
        "{split}/{split}/{label}/{n}.jpg",
        "archive/{split}/images/{label}/{n}.jpg",
        "{split}/{label}/{split}_{n}/a.jpg",
    ],
)
def test_splits_are_found_under_any_name_and_at_any_depth(lay, form):
    found = understood(lay(*paths(form)))
    assert (found["kind"], found["classes"], found["splits"]) == ("stills", BOTH, SPLIT)


@pytest.mark.parametrize(
    ("form", "labels", "pattern"),
    [
        ("{who}/{label}/x{n}y{n}.jpg", ("bored", "confused"), "{subject}/{label}/*"),
        ("{who}/{label}/IMG_{n:04d}.jpg", ("0", "1"), "{subject}/{label}/*"),
        ("{who}/{label}_{take}.jpg", ("wince", "squint"), "{subject}/{label}_*"),
        ("{who}_{label}/IMG_{n:04d}.jpg", ("happy", "sad"), "{subject}_{label}/*"),
        ("{who}_{label}_{take}.jpg", ("happy", "sad"), "{subject}_{label}_*"),
        ("VL/Take{take}/{who}/{label}/a.mp4", ("happy", "sad"), "*/{subject}/{label}/*"),
        ("VL/Strong/{who}/{label}/00{take}.jpeg", ("happy", "sad"), "{subject}/{label}"),
        ("2024-05-0{take}/{label}/{n}.mp4", ("happy", "sad"), "*/{label}/*"),
        ("{split}_{label}/IMG_{n:04d}.jpg", ("happy", "sad"), "{split}_{label}/*"),
    ],
)
def test_the_first_suggestion_gives_the_real_labels(lay, form, labels, pattern):
    root = lay(*paths(form, labels))
    assert offers(root)[0] == {"pattern": pattern}
    found = understood(root, pattern=pattern)
    assert set(found["classes"]) in (set(labels), set(BOTH))
    assert found["subjects"] == (3 if "subject" in pattern else None)


def test_a_suggestion_shows_what_it_yields(lay):
    shown = r"12 stills; classes bored 6, tired 6; 3 subjects \(anna, ben, carl\)"
    with pytest.raises(UserError, match=shown):
        read_dataset(lay(*paths("{who}/{label}/x{n}y{n}.jpg", ("bored", "tired"))))


def test_two_levels_of_unknown_words_give_both_readings(lay):
    people = ("zsofi", "tariq", "ngozi")
    root = lay(*paths("{who}/{label}/x{n}y{n}.jpg", ("wince", "squint"), people))
    classes = {frozenset(understood(root, **flag)["classes"]) for flag in offers(root)}
    assert classes == {frozenset(people), frozenset(["wince", "squint"])}


@pytest.mark.parametrize(
    ("form", "beside", "cause"),
    [
        ("{who}/{n}.jpg", {}, "look like people"),
        ("s{code}/{n}.jpg", {}, "look like people"),
        ("2024-05-0{take}/{n}.jpg", {}, "look like dates"),
        ("Sessions/{n}/film.avi", {}, "12 samples would have 12 classes"),
        ("archive/{split}/{n}.jpg", {}, "'archive' would be the only class"),
        ("{split}/images/{n}.jpg", {"train/labels/1.txt": "0 .5 .5 1 1"}, "train/labels/1.txt"),
        ("{split}_splits/{n}.mp4", {"emo.csv": "Speaker,Emotion\n" + "a,joy\nb,sad\n" * 6}, "emo"),
        ("f{code}x/{n}.jpg", {"coco.json": '["happy", "sad"]' * 6}, "coco.json"),
        ("f{code}x/{n}.jpg", {"f0x/1.txt": "3 0.5 0.5 0.8 1"}, "f0x/1.txt"),
        ("f{code}x/{n}.jpg", {"labels.json": '{"1.jpg": 3}'}, "labels.json"),
        ("{label}/{n}.jpg", {"docs/plot.png": ""}, "'docs' would be a class"),
        ("{label}/{n}.jpg", {"unsorted/1.jpg": ""}, "'unsorted' would be a class"),
        ("{split}/{label}/{n}.jpg", {"holdout/sad/1.jpg": ""}, "holdout/sad/1.jpg"),
        ("{split}/{label}/{n}.jpg", {"train/Train_Aligned_Faces/sad/1.jpg": ""}, "Aligned"),
    ],
)
def test_folders_that_are_no_classes_are_refused(lay, form, beside, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        read_dataset(lay(*paths(form), beside))


def test_affectnets_validation_set_is_read_by_itself(lay):
    for number, code in enumerate([1, 2]):
        np.save(content := io.BytesIO(), code)
        annotation = {f"val_set/annotations/{number}_exp.npy": content.getvalue()}
        root = lay(f"val_set/images/{number}.jpg", annotation)
    for path in (root, root / "val_set"):
        assert understood(path)["classes"] == {"happiness": 1, "sadness": 1}


@pytest.mark.parametrize(
    "labels", [("wince", "squint"), ("0", "1"), ("Wut", "Freude"), ("happy_low", "happy_high")]
)
@pytest.mark.parametrize(
    "form", ["{label}/{who}{take}.jpg", "{label}/{who}/x{n}y{n}.jpg", "{label}/take{take}/{n}.mp4"]
)
def test_classes_of_any_name_are_read(lay, labels, form):
    root = lay(*paths(form, labels), {"classes.txt": "0 happy\n1 sad\n"})
    assert understood(root)["classes"] == dict.fromkeys(labels, 6)


def test_a_named_layout_is_obeyed(lay):
    assert understood(lay(*paths("s{code}/{n}.jpg")), layout="folders")["samples"] == 12


@pytest.mark.parametrize(
    ("name", "camera"),
    [
        ("IMG_{n:04d}", None),
        ("DSC{n:05d}", None),
        ("WIN_20240501_12_00_{n:02d}_Pro", None),
        ("me ({n})", None),
        ("{n:04d}", "A camera"),
    ],
)
def test_photos_from_a_camera_are_stills(lay, name, camera):
    found = understood(lay(dict.fromkeys(paths(f"{{label}}/{{who}}/{name}.jpg"), photo(0, camera))))
    assert (found["kind"], found["classes"]) == ("stills", BOTH)


def test_numbered_images_are_a_clip_if_alike_or_named_so_and_else_a_question(lay):
    forms = {"alike": "{who}/000{take}", "named": "{who}/frame{take}", "unlike": "{who}/{take}"}
    for case, form in forms.items():
        names = paths(f"{case}/{{label}}/{form}.jpg")
        root = lay({name: photo(0 if case == "alike" else n) for n, name in enumerate(names)})
    assert {understood(root / case)["kind"] for case in ("alike", "named")} == {"clips"}
    kinds = [understood(root / "unlike", **flag)["kind"] for flag in offers(root / "unlike")]
    assert kinds[:2] == ["stills", "clips"]


@pytest.mark.parametrize("name", ["{take}", "img_{n:04d}", "{who}_0{take}"])
def test_a_few_like_images_in_a_persons_folder_are_a_question(lay, name):
    root = lay(dict.fromkeys(paths(f"{{label}}/{{who}}/{name}.jpg"), photo(0)))
    assert [understood(root, **flag)["kind"] for flag in offers(root)[:2]] == ["stills", "clips"]


@pytest.mark.parametrize("labels", [("0", "1"), ("wince", "squint")])
def test_another_tools_answers_do_not_overrule_classes_of_any_name(lay, labels):
    names = paths("{label}/{n}.jpg", labels)
    rows = "".join(f"{name},{'sad' if n % 3 else 'happy'}\n" for n, name in enumerate(names))
    with pytest.raises(UserError, match="contradicts the class folders"):
        read_dataset(lay(*names, {"results.csv": "file,emotion\n" + rows}))


@pytest.mark.parametrize(
    ("form", "odd", "kind"), [("{n}.jpg", "a.mp4", "stills"), ("{n}.mp4", "a.jpg", "clips")]
)
def test_a_mixed_set_is_of_the_kind_of_most_samples(lay, form, odd, kind):
    found = understood(lay(*paths(f"{{label}}/{form}"), f"sad/{odd}"))
    assert (found["kind"], found["samples"]) == (kind, 13)
    assert f"sad/{odd}" in found["notes"][0]


def test_a_pattern_does_not_take_a_wrapping_folder_for_a_field(lay):
    found = understood(lay(*paths("archive/{label}/{n}.jpg")), pattern="{label}/*")
    assert (found["kind"], found["classes"]) == ("stills", BOTH)


@pytest.mark.parametrize(
    ("pattern", "form", "layout"),
    [
        ("{subject}/{label}/*", "{who}/{label}/{n}.jpg", "pattern"),
        ("{label}/*/*", "{label}/{who}/{take}.jpg", "pattern"),
        ("{subject}/{label}/*", "{label}/{n}.jpg", "folders"),
        ("{subject}/{label}/*", "{split}/{label}/{n}.jpg", "folders"),
        ("{subject}/{label}/*", "{label}/{who}/IMG_{n:04d}.jpg", "folders"),
        ("{label}/*", "{label}/{who}/IMG_{n:04d}.jpg", "folders"),
    ],
)
def test_a_second_set_takes_the_pattern_only_if_it_fits(lay, pattern, form, layout):
    found = open_other(lay(*paths(form)), Preparation(pattern=pattern), True).understood
    assert (found["layout"], found["classes"]) == (layout, BOTH)


def test_a_pattern_that_matches_a_published_set_by_chance_gives_way(lay):
    root = lay(*paths("1{n:03d}_DFA_{label}_XX.flv", ("HAP", "SAD")))
    assert (
        open_other(root, Preparation(pattern="{subject}_{label}_*"), True).understood["classes"]
        == BOTH
    )


@pytest.mark.parametrize("unlabelled", ["test", "test/unknown", "test/images"])
def test_an_unlabelled_test_folder_is_no_class(lay, unlabelled):
    found = understood(lay(*paths("train/{label}/{n}.jpg"), *paths(unlabelled + "/{n}.jpg")))
    assert (found["classes"], found["unused"]) == (BOTH, 12)


def test_an_unlabelled_test_folder_may_lie_beside_the_classes(lay):
    assert understood(lay(*paths("{label}/{n}.jpg"), "test/1.jpg"))["classes"] == BOTH


def test_a_contests_answers_are_not_the_truth(lay):
    tested = paths("test/{n}.jpg", takes=3)
    answers = "image,label\n" + "".join(f"{name},happy\n" for name in tested)
    root = lay(*paths("train/{label}/{n}.jpg"), *tested, {"sample_submission.csv": answers})
    assert understood(root)["classes"] == BOTH
    with pytest.raises(UserError, match="lists only 18 of the 30"):
        read_dataset(lay({"answers.csv": answers}))


def test_a_folder_that_facefold_drew_is_no_class(lay):
    root = lay(*paths("{label}/{n}.jpg"), {"boxed/1.jpg": photo(0) + DRAWN.encode()})
    with pytest.raises(UserError, match="'boxed', which `facefold predict` drew"):
        read_dataset(root)


def test_splits_are_not_suggested_as_subjects(lay):
    root = lay(*paths("{who}/{label}/{n}.jpg", people=("train", "eval", "holdout")))
    assert not any("subject" in flag.get("pattern", "") for flag in offers(root))


@pytest.mark.parametrize(
    "labels", [("engaged", "not engaged", "half engaged"), ("real_smile", "fake_smile", "no_smile")]
)
def test_kinds_of_one_expression_are_classes(lay, labels):
    assert set(understood(lay(*paths("{label}/{n}.jpg", labels)))["classes"]) == set(labels)


def test_faces_tell_people_from_classes_where_names_do_not(drawn, lay, tmp_path):
    source = read_dataset(drawn)
    names = ("tariq", "ngozi", "zsofi", "keanu", "bjorn", "wince", "squint")
    for column in ("subject", "label"):
        codes = source.manifest[column].factorize()[0]
        for n, (file, code) in enumerate(zip(source.manifest["source"], codes, strict=True)):
            lay({f"{column}/{names[code]}/x{n}y{n}.png": (source.root / file).read_bytes()})
    assert len(understood(tmp_path / "label")["classes"]) == 7
    with pytest.raises(UserError, match="each seems to show one person"):
        read_dataset(tmp_path / "subject")
    assert len(understood(tmp_path / "subject", layout="folders")["classes"]) == 5
