import pytest

from facefold.cli import options
from facefold.datasets.opening import open_other, open_raw
from facefold.errors import UserError
from facefold.progress import SILENT
from facefold.settings.preparation import Preparation
from facefold.workspace import copying

TABLE = """path,label,person,split,sex,fold
a.jpg,3,007,train,f,1
b.jpg,4,007,val,f,1.0
c.jpg,3.0,NA,test,m,2
d.jpg,4,8,test,F,2
"""


@pytest.fixture
def opened(lay, monkeypatch):
    root = lay(*(f"set/{name}.jpg" for name in "abcd"), {"set/labels.csv": TABLE})
    monkeypatch.chdir(root)
    return lambda **settings: open_raw(root / "set", Preparation.parse(settings, ""), cropped=True)


@pytest.mark.parametrize(
    "labels", ["3=Happy, 4=bored", "a,b,c,happy,bored", {3: "happy", 4: "bored"}]
)
def test_codes_get_the_users_names(opened, labels):
    assert opened(labels=labels).manifest["label"].tolist() == ["happiness", "bored"] * 2


def test_codes_stay_numbers_and_folds_stay_text(opened):
    raw = opened()
    assert raw.manifest["label"].tolist() == ["3", "4", "3", "4"]
    assert raw.manifest["fold"].tolist() == ["1", "1", "2", "2"]
    assert "--labels" in raw.notes[-1]


def test_names_without_codes_are_refused_but_for_a_second_set(lay):
    root, settings = lay("sad/a.jpg", "happy/a.jpg"), Preparation(labels=["a", "b"])
    with pytest.raises(UserError, match="names already"):
        open_raw(root, settings)
    assert open_other(root, settings, True).preparation.labels is None


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["sex=f"], "abd"),
        (["subject=7", "Subject=NA"], "abc"),
        (["person=7", "split=valid"], "b"),
        (["label=happy"], "ac"),
    ],
)
def test_where_chooses_samples(opened, where, kept):
    raw = opened(**options.preparation({"where": where, "labels": "3=happy,4=sad"}))
    assert raw.manifest["id"].tolist() == [f"{name}.jpg" for name in kept]
    assert f"left out: {4 - len(kept)}" in raw.notes[-1]


@pytest.mark.parametrize(
    "text",
    [
        "id,source,finding,other\nb.jpg,b.jpg,leak,a.jpg\nd.jpg,d.jpg,blank,\nb.jpg,b.jpg,copy,\n",
        "# blurred\r\nset\\b.jpg\r\n\r\n/elsewhere/set/d.jpg",
    ],
)
def test_exclude_takes_a_table_or_a_list(opened, lay, text):
    lay({"bad.csv": text})
    raw = opened(exclude="bad.csv")
    assert raw.manifest["id"].tolist() == ["a.jpg", "c.jpg"]
    assert raw.notes[-1] == "Left out as listed in bad.csv: 2 (b.jpg, d.jpg)."
    before = raw.preparation.exclude_digest()
    lay({"bad.csv": "a.jpg"})
    assert raw.preparation.exclude_digest() != before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": "happy,sad"}, "no name for the code 3.*3=NAME,4=NAME"),
        ({"labels": "3=happy,sad"}, "'sad' is neither"),
        ({"labels": "3=happy,3=sad"}, "twice"),
        ({"where": {"sexe": "f"}}, "did you mean 'sex'"),
        ({"where": {"split": "tset"}}, "did you mean 'test'"),
        ({"where": {"sex": "m", "subject": 7}}, "No sample is left"),
        ({"exclude": "bad.txt"}, "row 2: 'e.jpg' is not in the data set"),
        ({"exclude": "lost.txt"}, "does not exist"),
    ],
)
def test_a_choice_that_cannot_act_is_refused(opened, lay, settings, message):
    lay({"bad.txt": "a.jpg\ne.jpg\n"})
    with pytest.raises(UserError, match=message):
        opened(**settings)


def test_the_choice_still_acts_on_a_copy_with_new_paths(lay, monkeypatch):
    text = "path,label,sex\na.jpg,0,f\nb.jpg,1,f\nc.jpg,1,m\n"
    files = {"set/notes/labels.csv": text, "bad.txt": "../images/a.jpg\n"}
    monkeypatch.chdir(root := lay(*(f"set/images/{name}.jpg" for name in "abc"), files))
    monkeypatch.setattr(copying, "_version", lambda folder: None)
    choice = Preparation(where={"sex": ["f"]}, exclude="bad.txt", detector="none")
    named = choice.model_copy(update={"labels": ["sad", "happy"]})
    assert copying.import_dataset(
        open_raw(root / "set/notes/labels.csv", named), root / "x", SILENT
    )
    assert open_raw(root / "x", choice).manifest["label"].tolist() == ["happiness"]
    lay({"bad.txt": str(root / "set/images/b.jpg")})
    assert open_raw(root / "x", choice).manifest["label"].tolist() == ["sadness"]


def test_codes_beside_the_name_of_an_expression_need_names(lay):
    root = lay("a.jpg", "b.jpg", {"labels.csv": "path,label\na.jpg,3\nb.jpg,happy\n"})
    with pytest.raises(UserError, match="name the codes with --labels"):
        open_raw(root, Preparation(), cropped=True)
    named = open_raw(root, Preparation(labels=["3=happy"]), cropped=True)
    assert set(named.manifest["label"]) == {"happiness"}
