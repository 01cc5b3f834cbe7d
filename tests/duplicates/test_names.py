import pandas as pd
import pytest

from facefold.duplicates.names import named_pairs, shared_stems


def manifest(*sources, label="happy"):
    return pd.DataFrame({"source": sources, "label": label})


@pytest.mark.parametrize(
    "names",
    [
        ("test/ann1.png", "train/ann1_aug3.jpg"),
        ("a_jpg.rf.0123456789abcdef.jpg", "a_jpg.rf.fedcba9876543210.jpg"),
        ("take2_frame12.jpg", "take2_frame_130.jpg"),
        ("IMG_7.JPG", "img_7_rot-15_flip.png"),
        ("ann1.png", "aug_ann1.png"),
    ],
)
def test_marks_of_one_origin(names):
    assert shared_stems(manifest(*names)) == [[0, 1]]


@pytest.mark.parametrize(
    "names",
    [
        ("train/1.png", "test/1.png"),
        ("ann_1.png", "ann_2.png"),
        ("happy_aug1.png", "happy_aug2.png"),
        ("img_frame1.png", "img_frame2.png"),
        ("ann.png", "annaug1.png"),
        ("pixels_aug.csv", "pixels_aug.csv"),
    ],
)
def test_names_that_say_nothing(names):
    assert shared_stems(manifest(*names)) == []


def test_a_stem_counts_within_a_class():
    assert shared_stems(manifest("a.png", "a_aug1.png", label=["happy", "sad"])) == []


def test_frames_are_paired_with_the_next_few():
    first, second = named_pairs(manifest(*sorted(f"v_frame{n}.jpg" for n in range(100))))
    assert len(first) < 400
    assert (0, 1) in zip(first, second, strict=True)  # frame0 and frame1
    assert (1, 2) not in zip(first, second, strict=True)  # frame1 and frame10


def test_between_two_sets_only_pairs_across_count():
    pairs = named_pairs(manifest("b.png", "a_aug1.png", "a_aug2.png"), manifest("c.png", "a.png"))
    assert sorted(zip(*pairs, strict=True)) == [(1, 1), (2, 1)]
