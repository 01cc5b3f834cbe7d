import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import TensorProto, helper
from PIL import Image

import facefold
from facefold.files import file_digest
from facefold.identity.embedding import SHIPPED, SHIPPED_SHA256, embed
from facefold.progress import Progress
from facefold.report.text import audit_text

pytestmark = pytest.mark.usefixtures("desk")
CLASSES = "anger", "fear", "happiness"
QUICK = {"set": {"input.size": 32, "input.probes": 0}, "track": False}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Six "people" in three classes. Each is a pattern of blocks, which `reading` tells apart."""
    folder, rng = tmp_path_factory.mktemp("people"), np.random.default_rng(0)
    faces, expressions = rng.normal(size=(6, 8, 8)), rng.normal(size=(3, 8, 8))
    rows = []
    for number, (person, label, _) in enumerate(np.ndindex(6, 3, 4)):
        blocks = faces[person] + 0.4 * expressions[label] + rng.normal(0, 0.5, (8, 8))
        pixels = (128 + 40 * blocks).clip(0, 255).astype(np.uint8).repeat(4, 0).repeat(4, 1)
        Image.fromarray(pixels).save(folder / f"{number}.png")
        rows.append((str(folder / f"{number}.png"), CLASSES[label], f"P{person}"))
    return pd.DataFrame(rows, columns=["path", "label", "subject"])


@pytest.fixture(scope="module")
def reading(tmp_path_factory):
    model = pixel_model(tmp_path_factory.mktemp("model") / "blocks.onnx", ["n", 1, 8, 8])
    return {"cropped": True, "preparation": {"identity_model": model}}


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def pixel_model(path, shape, kind=TensorProto.FLOAT):
    """An "embedding" that is the image itself."""
    nodes = [
        helper.make_node("Cast", ["x"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Flatten", ["floats"], ["y"]),
    ]
    ends = (
        [helper.make_tensor_value_info("x", kind, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
    )
    opsets = [helper.make_opsetid("", 17)]
    graph = helper.make_graph(nodes, "pixels", *ends)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return str(path)


def test_the_stated_hash_is_the_shipped_models():
    assert file_digest(SHIPPED) == SHIPPED_SHA256


def test_a_set_without_subjects_gets_a_score_on_new_faces_by_default(table, reading, tmp_path):
    data = facefold.load(table[["path", "label"]], **reading)
    records = facefold.evaluate(data, "hog-svm", out=tmp_path, **QUICK)
    tells = {record.run["protocol"]: record.run["tells"] for record in records}
    assert tells["kfold"] == "people could not be separated"
    assert tells["cluster-kfold"] == "new faces (inferred)"
    assert [record.metrics["interval"]["over"] for record in records][-2:] == ["samples", "groups"]

    record, people = records[-1], table.set_index(table["path"].str.rpartition("/")[2])["subject"]
    subjects = np.array([people[name.rpartition("/")[2]] for name in data.manifest["source"]])
    for fold, ours in zip(record.folds, data.folds("cluster-kfold"), strict=True):
        assert set(subjects[fold.test]).isdisjoint(subjects[fold.development])
        assert np.array_equal(fold.test, ours.test)
    assert facefold.verify(tmp_path).passed


def test_too_few_people_are_said_and_fail_no_default_run(table, reading, tmp_path):
    class Notices(Progress):
        lines = ()

        def notice(self, line):
            self.lines += (line,)

    one = table[table["subject"] == table["subject"][0]]
    data, notices = facefold.load(one[["path", "label"]], **reading), Notices()
    with pytest.raises(facefold.UserError, match="seem to be those of one person"):
        facefold.evaluate(data, "hog-svm", "cluster-kfold", **QUICK)
    both = ["kfold", "cluster-kfold"]
    (record,) = facefold.evaluate(
        data, "hog-svm", both, folds=2, out=tmp_path, progress=notices, **QUICK
    )
    assert record.run["protocols"] == ["kfold"]
    assert any("one person" in line for line in notices.lines)


def test_the_audit_shows_the_groups_unless_faces_are_left_out(table, reading, tmp_path):
    audit = facefold.audit(saved(table[["path", "label"]], tmp_path / "a.csv"), **reading)
    assert sum(group["samples"] for group in audit.findings["groups"]) == len(table)
    assert "groups of look-alikes" in audit_text(audit.findings)
    assert audit.page().count('alt=""') == 10 * len(audit.findings["groups"])
    assert "<img" not in audit.page("never")


def test_one_person_under_two_names_is_found(table, reading, tmp_path):
    honest = facefold.audit(saved(table, tmp_path / "a.csv"), **reading)
    assert honest.findings["look_alike_subjects"] == []
    name = table["subject"][0]
    renamed = table.copy()
    renamed.loc[table.index[table["subject"] == name][::2], "subject"] = "again"
    findings = facefold.audit(saved(renamed, tmp_path / "b.csv"), **reading).findings
    (pair,) = findings["look_alike_subjects"]
    assert {pair["first"], pair["second"]} == {name, "again"}
    assert "look like one person" in audit_text(findings)


def test_the_same_people_in_two_sets_under_other_names_are_no_new_faces(table, reading, tmp_path):
    second_take = table.index % 2 == 1
    others = table["subject"].isin(table["subject"].unique()[:3])
    renamed = table.assign(subject="x" + table["subject"])
    for name, tested, shared in [("same", second_take, True), ("apart", others, False)]:
        train = saved(table[~tested], tmp_path / f"{name}-train.csv")
        test = saved(renamed[tested], tmp_path / f"{name}-test.csv")
        found = facefold.audit(test, against=train, **reading).findings["shared_faces"]
        assert found["seem_shared"] == shared
        assert all(pair["second"] == "x" + pair["first"] for pair in found["subjects"])
        (record,) = facefold.evaluate(
            train, "hog-svm", test=test, test_cropped=True, **reading, out=tmp_path, **QUICK
        )
        assert (record.run["tells"] == "new faces and cameras") != shared
    assert facefold.verify(tmp_path).passed


def test_a_named_model_gets_images_in_its_own_form(tmp_path):
    faces = np.zeros((1, 1, 16, 16, 3), np.uint8)
    faces[..., 0] = 255
    first = pixel_model(tmp_path / "first.onnx", ["n", 3, 4, 4])
    last = pixel_model(tmp_path / "last.onnx", [1, 4, 4, 3], TensorProto.UINT8)
    rows = np.arange(1)
    assert np.allclose(embed(faces, rows, first) * 48**0.5, np.repeat([1, -1, -1], 16))
    assert np.allclose(embed(faces, rows, last) * 4, np.tile([1, 0, 0], 16))


def test_a_named_model_decides_the_groups_and_a_wrong_one_is_refused(table, tmp_path):
    def load(model):
        return facefold.load(table[["path", "label"]], cropped=True, identity_model=model)

    # To this model every face is one grey blur.
    with pytest.raises(facefold.UserError, match="seem to be those of"):
        load(pixel_model(tmp_path / "a.onnx", ["n", 1, 4, 4], TensorProto.UINT8)).folds(
            "cluster-kfold"
        )
    (tmp_path / "text.onnx").write_text("no model")
    for model, cause in [
        (tmp_path / "absent.onnx", "is not a file"),
        (tmp_path / "text.onnx", "cannot load"),
        (pixel_model(tmp_path / "flat.onnx", ["n", 128]), "takes the shape"),
        (pixel_model(tmp_path / "few.onnx", ["n", 1, 2, 2]), "16 or more"),
    ]:
        with pytest.raises(facefold.UserError, match=cause):
            load(model)


@pytest.mark.parametrize("detector", ["viola-jones", "none"])
def test_nobody_of_the_london_set_is_on_both_sides(real_data, detector):
    table = pd.read_csv(real_data / "london" / "labels.csv").groupby("label").head(30)
    paths = [str(real_data / "london" / path) for path in table["path"]]
    data = facefold.load(table[["label"]].assign(path=paths), size=128, detector=detector)
    people = data.manifest["source"].str.extract(r"(\d+)_\d+\.jpg")[0].to_numpy()
    for fold in data.folds("cluster-kfold"):
        assert set(people[fold.test]).isdisjoint(people[fold.development])
