import numpy as np
import pytest
from skimage import data, feature

from facefold import shipped
from facefold.features.extract import Extractor
from facefold.features.hog import hog
from facefold.features.lbp import lbp, lbp_codes
from facefold.features.stress import CONDITIONS, stressed
from facefold.files import file_digest
from facefold.settings.recipe import Extraction

NOISE = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
IMAGES = np.stack([data.camera()[100:164, 200:264], NOISE, NOISE // 128 * 77, NOISE * 0])


def test_hog_equals_scikit_image():
    expected = [feature.hog(p, 9, (8, 8), (2, 2), block_norm="L2-Hys") for p in IMAGES]
    np.testing.assert_allclose(hog(IMAGES), expected, atol=1e-5)


@pytest.mark.parametrize("radius", [1, 2])
def test_lbp_equals_scikit_image(radius):
    expected = [feature.local_binary_pattern(p, 8, radius, "nri_uniform") for p in IMAGES]
    np.testing.assert_array_equal(lbp_codes(IMAGES, radius), expected)


def test_each_lbp_block_sums_to_one():
    np.testing.assert_allclose(lbp(IMAGES).reshape(4, 16, 59).sum(2), 1)


@pytest.mark.parametrize(
    ("descriptor", "side", "values"),
    [("hog", 256, 34_596), ("lbp", 256, 15_104), ("hog", 48, 900), ("lbp", 100, 36 * 59)],
)
def test_descriptors_have_the_papers_length_and_are_never_enlarged(descriptor, side, values):
    faces = np.zeros((2, 1, side, side, 3), np.uint8)
    extractor = Extractor(Extraction(size=256, descriptor=descriptor), faces.shape[1:])
    assert extractor(faces).shape == (2, values)


def test_another_set_comes_out_in_the_training_sets_shape():
    extractor = Extractor(Extraction(size=80, grey=False), (4, 64, 64, 3))
    assert extractor(np.zeros((2, 1, 48, 48, 1), np.uint8)).shape == (2, 4, 64, 64, 3)


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("channels", [1, 3])
def test_stress_changes_the_face_but_not_its_shape(condition, channels):
    faces = np.repeat(IMAGES[None, :2, ..., None], channels, axis=4)
    changed = stressed(faces, condition)
    assert (changed.shape, changed.dtype) == (faces.shape, faces.dtype)
    assert np.abs(changed.astype(int) - faces).mean() > 3


def test_the_shipped_weights_are_the_ones_that_the_code_names():
    assert file_digest(shipped.MODEL) == shipped.MODEL_SHA256


def test_the_learned_descriptor_sees_order_but_not_the_rest_of_the_batch():
    clips = np.stack([IMAGES, IMAGES[::-1], IMAGES[[0, 0, 0, 0]]])[..., None]
    describe = Extractor(Extraction(size=32, descriptor="swift"), clips.shape[1:])
    forwards, backwards, motionless = describe(clips)
    assert np.linalg.norm(forwards - backwards) > 0.5
    assert motionless @ motionless == pytest.approx(4, abs=1e-3)  # Two means and two maxima.
    np.testing.assert_allclose(describe(clips[:1])[0], forwards, atol=1e-3)
