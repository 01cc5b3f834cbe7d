import re
import runpy
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from threadpoolctl import threadpool_limits

from facefold.datasets.demo import generate
from facefold.duplicates import connected_groups, find_twins, is_blank

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "duplicates.py"))
EDITS, edited, textures = BENCHMARK["EDITS"], BENCHMARK["edited"], BENCHMARK["textures"]


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def pairs(twins):
    return list(zip(twins.first.tolist(), twins.second.tolist(), strict=True))


def resized(faces, side):
    frames = [[cv2.resize(f, (side, side), interpolation=cv2.INTER_AREA) for f in c] for c in faces]
    return np.array(frames).reshape(*faces.shape[:2], side, side, -1)


def read_clip(path):
    with av.open(str(path)) as video:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    return frames[np.linspace(0, len(frames) - 1, 8).round().astype(int)]


@pytest.mark.parametrize("edit", [edit for edit in EDITS if not re.search("twice|augm", edit)])
def test_edited_copies_are_found_and_nothing_else(edit, rng):
    faces = textures(60, rng)
    twins = find_twins(np.concatenate([faces, edited(faces[:10], edit, rng)]))
    assert len(twins.first) >= (8 if "watermarked" in edit else 10)
    assert set(pairs(twins)) <= {(row, 60 + row) for row in range(10)}
    assert (twins.mirrored == (edit == "mirrored")).all()
    assert twins.similarity.dtype == np.float32
    assert ((twins.similarity > 0.9) & (twins.similarity <= 1)).all()


def test_augmented_copies_are_found_in_one_set_and_in_two(rng):
    faces = resized(textures(40, rng), 96)
    copies = edited(faces[:20], "augmented", rng)
    within, between = find_twins(np.concatenate([faces, copies])), find_twins(faces, copies)
    assert min(len(within.first), len(between.first)) >= 18
    assert (within.second - within.first == 40).all()
    assert (between.first == between.second).all()


def test_a_hint_makes_twins_of_look_alikes_but_not_of_strangers(rng):
    faces = textures(12, rng)
    blend = (0.72 * faces[:1] + 0.28 * faces[11:]).astype(np.uint8)
    faces = np.concatenate([faces[:11], blend, blend])
    hints = np.array([0, 1]), np.array([12, 2])
    assert pairs(find_twins(faces)) == [(11, 12)]
    assert pairs(find_twins(faces, hints=hints)) == [(0, 11), (11, 12)]
    assert pairs(find_twins(faces[:2], faces[2:], hints=(hints[0], hints[1] - 2))) == [
        (0, 9),
        (0, 10),
    ]


def test_a_set_of_one_image_and_its_copy(rng):
    face = textures(1, rng)
    assert pairs(find_twins(np.concatenate([face, edited(face, "re-cropped", rng)]))) == [(0, 1)]


def test_repeats_collapse_onto_their_first_occurrence(rng):
    faces = textures(2, rng)
    twins = find_twins(np.concatenate([faces[[0] + [1] * 3000], edited(faces[1:], "resized", rng)]))
    assert pairs(twins) == [(1, row) for row in range(2, 3002)]
    assert (twins.similarity[:-1] == 1).all()


def test_crowds_of_near_copies_stay_connected_by_few_pairs(rng):
    face = textures(1, rng)
    versions = np.concatenate([face, edited(face, "re-cropped", rng), edited(face, "resized", rng)])
    crowds = versions.repeat(14, axis=0)
    crowds[:, 0, 0, 0, 0] = np.arange(len(crowds))
    twins = find_twins(crowds)
    assert not connected_groups(len(crowds), twins.first, twins.second).any()
    assert len(twins.first) <= 16 * len(crowds)


def test_blank_images_are_twins_of_nothing(rng):
    faces = np.zeros((6, 2, 48, 48, 3), np.uint8)
    faces[2:4] = 200, 30, 30
    faces[4, 1, 47, 47, 2] = 1
    faces[5, 1] = textures(1, rng)[0, 0]
    assert is_blank(faces).tolist() == [True] * 4 + [False] * 2
    assert pairs(find_twins(faces)) == []
    assert pairs(find_twins(faces, faces)) == [(4, 4), (5, 5)]


def test_empty_and_single_sets(rng):
    face = textures(1, rng)
    for sets in [(face[:0],), (face,), (face, face[:0]), (face[:0], face)]:
        assert [len(column) for column in find_twins(*sets)] == [0] * 4


def test_crops_of_another_form_are_refused(rng):
    with pytest.raises(ValueError, match="expected uint8"):
        find_twins(textures(2, rng)[:, 0])


def test_two_sets_may_differ_in_size_colour_and_frames(rng):
    faces = textures(12, rng)
    clips = resized(faces[[9, 4]], 96).repeat(3, axis=-1).repeat(4, axis=1)
    assert pairs(find_twins(faces, clips)) == [(4, 1), (9, 0)]
    assert pairs(find_twins(clips, resized(faces, 32))) == [(0, 9), (1, 4)]


def test_two_sets_name_every_leaked_row_and_no_pair_within_a_set(rng):
    faces = textures(4, rng)
    near = edited(faces[1:2], "re-encoded", rng)
    twins = find_twins(faces[[0, 0, 1, 1, 2, 2]], np.concatenate([near, near, faces[[3, 3, 0, 0]]]))
    assert pairs(twins) == [(0, 4), (0, 5), (1, 5), (2, 0), (2, 1), (3, 0)]


def test_clips_must_match_throughout_but_may_slip_once(rng):
    clips = textures(16, rng).reshape(2, 8, 48, 48, 1)
    copy = edited(clips[0][:, None], "re-encoded", rng)[:, 0]
    copy[2] = clips[1, 2]
    same_start = np.concatenate([clips[0, :6], clips[1, 6:]])
    assert pairs(find_twins(np.array([clips[0], clips[1], copy, same_start]))) == [(0, 2)]


def test_an_indexed_memory_map_gives_one_result_on_any_number_of_threads(
    rng, tmp_path, monkeypatch
):
    monkeypatch.setattr("facefold.duplicates.index.CELL_SIZE", 16)
    monkeypatch.setattr("facefold.duplicates.index.QUERIES", 500)
    faces = textures(1200, rng)
    faces[-20:] = edited(edited(faces[:20], "re-cropped", rng), "mirrored", rng)
    np.save(tmp_path / "faces.npy", faces)
    with threadpool_limits(1):
        alone = find_twins(faces)
    with threadpool_limits(2):
        threaded = find_twins(np.load(tmp_path / "faces.npy", mmap_mode="r"))
    assert pairs(alone) == [(row, 1180 + row) for row in range(20)]
    assert all(map(np.array_equal, alone, threaded))


def test_takes_of_drawn_faces_are_not_copies_but_their_copies_are(rng, tmp_path):
    generate(tmp_path, people=2, takes=2)
    faces = np.array(
        [[Image.open(path).convert("RGB")] for path in sorted(tmp_path.rglob("*.png"))]
    )
    copies = [edited(faces[[3]], "brightness", rng), edited(faces[[20]], "re-cropped", rng)]
    assert pairs(find_twins(np.concatenate([faces, *copies]))) == [(3, 28), (20, 29)]


def test_processes_find_what_one_alone_does(drawn, monkeypatch):
    faces = np.array([np.array(Image.open(path)) for path in sorted(drawn.glob("*/*.png"))[:14]])
    faces = np.concatenate([faces, faces[:3, :, ::-1]])[:, None]
    alone = find_twins(faces)
    monkeypatch.setattr("facefold.duplicates.pairs._TRIAL_SECONDS", 1e-3)
    monkeypatch.setattr("facefold.duplicates.pairs._SHARE_SECONDS", 1e-9)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    assert alone.second.tolist() == [14, 15, 16]
    np.testing.assert_array_equal(find_twins(faces), alone)


def test_two_studio_shots_of_a_person_are_not_copies(real_data):
    paths = sorted((real_data / "london").glob("*/*"))
    faces = np.array([[Image.open(path).convert("L").resize((96, 96))] for path in paths])
    assert len(faces) == 204
    assert pairs(find_twins(faces[..., None])) == []


def test_augmented_copies_of_studio_shots_are_found_and_no_second_shot(real_data, rng):
    paths = [
        path
        for name in ("happy", "neutral")
        for path in sorted((real_data / "london" / name).iterdir())[:20]
    ]
    crops = [Image.open(path).crop((125, 135, 325, 335)).resize((96, 96)) for path in paths]
    faces = np.array(crops)[:, None]
    twins = find_twins(np.concatenate([faces, edited(faces, "augmented", rng)]))
    assert len(twins.first) >= 36
    assert (twins.second - twins.first == 40).all()


def test_of_an_actors_takes_only_the_identical_clips_are_copies(real_data):
    paths = sorted((real_data / "ravdess" / "Actor_07").glob("01-01-0[13]-*"))
    twins = find_twins(np.array([read_clip(path) for path in paths]))
    assert [(paths[a].stem, paths[b].stem) for a, b in pairs(twins)] == [
        ("01-01-03-01-02-01-07", "01-01-03-01-02-02-07")
    ]


def test_groups_are_named_by_their_smallest_row():
    assert connected_groups(7, [5, 6, 2, 2], [3, 5, 1, 1]).tolist() == [0, 1, 1, 3, 4, 3, 3]
    assert connected_groups(2, [], []).tolist() == [0, 1]
    assert connected_groups(0, [], []).tolist() == []
