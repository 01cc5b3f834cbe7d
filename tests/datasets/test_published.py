import io

import numpy as np
import pytest
from PIL import Image

from facefold.datasets import read_dataset
from facefold.errors import UserError
from facefold.media import MediaError

JUNK = {"__MACOSX/set/._a.jpg": "x", "set/.DS_Store": "x", "set/Thumbs.db": "x", "README.txt": "x"}


@pytest.fixture
def read(lay):
    """Read files as they are downloaded: one folder too deep, among junk."""

    def read(layout, *names, files=None):
        inside = {f"set/{name}": content for name, content in (files or {}).items()}
        dataset = read_dataset(lay(JUNK, inside, *(f"set/{name}" for name in names)))
        assert dataset.layout == layout
        assert dataset.restricted == (layout not in ("ravdess", "cremad"))
        assert all(file.is_file() for file in dataset.files)
        return dataset

    return read


def rows(dataset, *columns):
    return list(dataset.manifest[list(columns)].itertuples(index=False, name=None))


def noted(dataset, text):
    return any(text in note for note in dataset.notes)


def test_jaffe_has_a_subject_named_na(read):
    codes = ["AN", "DI", "FE", "HA", "NE", "SA", "SU"]
    names = [f"NA.{code}1.{213 + n}.tiff" for n, code in enumerate(codes)]
    dataset = read("jaffe", *names, "jaffe/NA.AN1.213.tiff", "._NA.AN1.213.tiff")
    labels = ["anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise"]
    assert rows(dataset, "subject", "label") == [("NA", label) for label in labels]
    assert noted(dataset, "second copies: 1")


def test_a_restricted_set_stays_so_behind_a_table(lay):
    root = lay("KA.AN1.39.tiff", {"labels.csv": "path,label\nKA.AN1.39.tiff,cross\n"})
    dataset = read_dataset(root)
    assert (dataset.layout, dataset.restricted) == ("table", True)


def test_ravdess_counts_a_trial_once_and_takes_the_actor_from_the_name(read):
    speech = [f"Video_Speech_Actor_01/Actor_01/01-01-0{n}-01-01-01-01.mp4" for n in range(1, 9)]
    silent = ["Actor_01/02-01-01-01-01-01-01.mp4", "Actor_01/02-02-03-02-02-01-24.mp4"]
    dataset = read("ravdess", *speech, *silent, "Actor_01/03-01-01-01-01-01-01.wav")
    labels = ["neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise"]
    assert rows(dataset, "source", "label")[:8] == list(zip(speech, labels, strict=True))
    song = rows(dataset, "subject", "sex", "channel", "intensity", "statement")[8:]
    assert song == [("24", "female", "song", "strong", "dogs")]
    assert dataset.clips
    assert noted(dataset, "second copies of a trial: 1")
    assert noted(dataset, "1 .wav")


def test_cremad_joins_demographics_and_keeps_pointers_to_be_counted(read):
    files = {
        "VideoDemographics.csv": '"ActorID","Age","Sex","Race","Ethnicity"\n1040,42,"Male",A,B\n',
        "SentenceFilenames.csv": "Stimulus_Number,Filename\n1,1040_IEO_FEA_LO\n",
        "VideoFlash/1040_IEO_FEA_LO.flv": "version https://git-lfs.github.com/spec/v1\n",
    }
    names = ["VideoFlash/1040_ITH_SAD_X.flv", "VideoFlash/1064_IEO_DIS_MD.flv"]
    dataset = read("cremad", *names, files=files)
    assert rows(dataset, "subject", "label", "intensity", "age", "sex") == [
        ("1040", "fear", "low", "42", "male"),
        ("1040", "sadness", "unspecified", "42", "male"),
        ("1064", "disgust", "medium", "", ""),
    ]
    assert noted(dataset, "owners: 1 (1064_IEO_DIS_MD)")
    with pytest.raises(MediaError, match="Git LFS"):
        dataset.frames(0, 1)


def test_kdef_knows_one_person_in_two_sessions(read):
    names = ["AF01/AF01AFS", "AF01/AF01SUFR", "AF31/AF31V", "AM31/AM31H", "BF01/BF01ANHL"]
    dataset = read("kdef", *(f"KDEF/{name}.JPG" for name in names))
    assert rows(dataset, "subject", "label", "angle") == [
        ("F01", "fear", "straight"),
        ("F01", "surprise", "full right"),
        ("F31", "sadness", "half left"),
        ("M31", "surprise", "half right"),
        ("F01", "anger", "half left"),
    ]
    assert noted(dataset, "Misnamed files read as intended: 2")
    assert noted(dataset, "blank in the official release: 1 (AF01SUFR)")


CK_FRAMES = [
    f"cohn-kanade-images/S005/00{sequence}/S005_00{sequence}_0000000{frame}.png"
    for sequence in range(1, 9)
    for frame in (1, 2, 3)
]
CK_LABELS = {
    f"Emotion/S005/00{code}/S005_00{code}_00000003_emotion.txt": f"   {code}.0000000e+00\n"
    for code in range(1, 8)
}


def test_ckplus_sequences_are_clips_and_unlabelled_ones_are_noted(read):
    dataset = read("ckplus", *CK_FRAMES, files=CK_LABELS)
    labels = ["anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise"]
    assert rows(dataset, "subject", "label") == [("S005", label) for label in labels]
    assert (dataset.clips, dataset.cropped) == (True, False)
    assert [frame.index for frame in dataset.frames(0, 2)] == [0, 2]
    assert len(dataset.files) == 7 * 3 + 7
    assert noted(dataset, "unlabelled sequences: 1 (S005_008)")


def test_ckplus_stills_are_peaks_and_one_neutral_first_frame_a_person(lay):
    dataset = read_dataset(lay(*CK_FRAMES, CK_LABELS), layout="ckplus-stills")
    assert rows(dataset, "id", "label")[:3] == [
        ("S005_001_00000001", "neutral"),
        ("S005_001_00000003", "anger"),
        ("S005_002_00000003", "contempt"),
    ]
    assert (len(dataset.manifest), dataset.clips, dataset.restricted) == (8, False, True)


def test_ckplus_without_its_labels_says_what_is_missing(lay):
    with pytest.raises(UserError, match="Emotion"):
        read_dataset(lay(*CK_FRAMES))


def test_ckplus_crops_have_subjects_and_are_not_doubled(read):
    names = ["CK+48/anger/S010_004_00000017.png", "CK+48/happy/S011_006_00000013.png"]
    dataset = read("ckplus", *names, *(f"ck/{name}" for name in names))
    assert rows(dataset, "subject", "label") == [("S010", "anger"), ("S011", "happiness")]
    assert (dataset.cropped, dataset.clips) == (True, False)


def test_full_ckplus_frames_in_class_folders_are_no_crops(read):
    frame = io.BytesIO()
    Image.new("L", (640, 490)).save(frame, "PNG")
    files = {
        f"{label}/S010_00{n}_00000017.png": frame.getvalue()
        for n, label in enumerate(["anger", "fear"])
    }
    assert not read("ckplus", files=files).cropped


RAF = {**{f"train_0000{code}": code for code in range(1, 7)}, "test_0001": 7}
RAF_LIST = {"EmoLabel/list_patition_label.txt": "\n".join(f"{n}.jpg {c}" for n, c in RAF.items())}
RAF_TABLES = {
    f"{split}_labels.csv": "image,label\n"
    + "".join(f"{name}_aligned.jpg,{code}\n" for name, code in RAF.items() if split in name)
    for split in ("train", "test")
}


@pytest.mark.parametrize(
    ("paths", "files", "cropped"),
    [
        (["Image/aligned/{name}_aligned.jpg", "Image/original/{name}.jpg"], RAF_LIST, True),
        (["Image/original/{name}.jpg"], RAF_LIST, False),
        (["DATASET/{name}_aligned.jpg"], RAF_TABLES, True),
        (["DATASET/{code}/{name}_aligned.jpg"], {}, True),
    ],
)
def test_rafdb_in_every_packaging(read, paths, files, cropped):
    names = [path.format(name=name, code=code) for path in paths for name, code in RAF.items()]
    dataset = read("rafdb", *names, files=files)
    train = ["surprise", "fear", "disgust", "happiness", "sadness", "anger"]
    assert rows(dataset, "split", "label") == [("test", "neutral")] + [("train", x) for x in train]
    assert dataset.cropped == cropped
    assert dataset.frames(6, 1)[0].pixels.shape == (48, 48)


def test_rafdb_keeps_a_listed_image_that_is_missing(read):
    dataset = read("rafdb", "Image/aligned/test_0001_aligned.jpg", files=RAF_LIST)
    assert noted(dataset, "Listed but missing: 6")
    with pytest.raises(MediaError, match=r"train_00001_aligned\.jpg does not exist"):
        dataset.frames(1, 1)


AFFECTNET = ["neutral", "happiness", "sadness", "surprise", "fear", "disgust", "anger", "contempt"]


def test_affectnet_lists_with_and_without_a_header(read):
    header = "subDirectory_filePath,face_x,face_y,face_width,face_height,facial_landmarks,"
    training = [f"1/{code}.JPG,1,1,9,9,1.5;2.5;3;4,{code},-2,-2\n" for code in range(11)]
    files = {
        "Manually_Annotated_file_lists/training.csv": f"{header}expression,valence,arousal\n"
        + "".join(training),
        "Manually_Annotated_file_lists/validation.csv": "2/a.tif,1,1,9,9,1;2,6,0.1,0.2\n",
        "Manually_Annotated_Images/2/a.tif": "",
    }
    names = [f"Manually_Annotated_Images/1/{code}.JPG" for code in range(1, 11)]
    dataset = read("affectnet", *names, files=files)
    assert rows(dataset, "split", "label") == [
        *(("train", label) for label in AFFECTNET),
        ("validation", "anger"),
    ]
    assert not dataset.cropped
    assert noted(dataset, "no face: 3")
    assert noted(dataset, "Listed but missing: 1")
    with pytest.raises(MediaError, match="is empty"):
        dataset.frames(8, 1)


@pytest.mark.parametrize("kind", [str, int, float])
def test_affectnet_arrays_of_any_type(read, kind):
    files, names = {}, []
    for code in range(8):
        folder = "train_set" if code < 7 else "val_set"
        np.save(content := io.BytesIO(), kind(code))
        files[f"{folder}/annotations/{code}_exp.npy"] = content.getvalue()
        names.append(f"{folder}/images/{code}.jpg")
    dataset = read("affectnet", *names, files=files)
    splits = ["train"] * 7 + ["validation"]
    assert rows(dataset, "split", "label") == list(zip(splits, AFFECTNET, strict=True))
    assert dataset.cropped
    assert len(dataset.files) == 16


def afew_list(name, age):
    return (
        "<AFEW><Sequence MovieTitle='Film'><StartTime>00:17:03,120</StartTime><Length>9</Length>"
        f"<Person NameOfActor='{name}' AgeOfActor='{age}'/></Sequence></AFEW>"
    )


AFEW = ["train_afew/Angry/001703120.avi", "VAL/Sad/001703120.avi", "Test/000000001.avi"]


def test_afew_joins_actors_within_each_split(read):
    files = {
        "train_afew/Train_6.xml": afew_list("Actor A", 40),
        "VAL/Val_6.xml": afew_list(31, "Actor B"),
    }
    faces = [f"VAL/AlignedFaces/001703120/I_100{n}.jpg" for n in range(5)]
    dataset = read("afew", *AFEW, *faces, files=files)
    assert rows(dataset, "split", "label", "subject") == [
        ("validation", "sadness", "Actor B"),
        ("train", "anger", "Actor A"),
    ]
    assert noted(dataset, "not used: 6")


def test_afew_has_no_subjects_unless_every_clip_has_one(read):
    dataset = read("afew", *AFEW, files={"train_afew/Train_6.xml": afew_list("Actor A", 40)})
    assert "subject" not in dataset.manifest
    assert noted(dataset, "Subjects are unknown")


@pytest.mark.parametrize(
    ("name", "layout", "counts"),
    [
        ("ravdess", "ravdess", (1440, 24, 8)),
        ("london", "table", (204, 102, 2)),
        ("crema-d", "cremad", (6, 1, 6)),
    ],
)
def test_real_sets(real_data, name, layout, counts):
    dataset = read_dataset(real_data / name)
    assert dataset.layout == layout
    assert tuple(dataset.manifest[["id", "subject", "label"]].nunique()) == counts
    assert len(dataset.frames(0, 3)) == 3
