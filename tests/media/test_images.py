import pickle
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from facefold.media import (
    MediaError,
    decode_image,
    is_clip,
    is_media,
    iter_frames,
    read_frames,
    read_image,
)

# Four coloured quarters, wider than high: any turn, flip or swap of channels shows.
QUARTERS = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 40]]], np.uint8)
CLEAN = QUARTERS.repeat(32, axis=0).repeat(48, axis=1)
GREY = CLEAN[..., 0]


def saved(path, pixels=CLEAN, mode=None, **options):
    image = Image.fromarray(pixels)
    (image.convert(mode, palette=Image.Palette.ADAPTIVE) if mode else image).save(path, **options)
    return path


def error(pixels):
    return np.abs(pixels.astype(int) - CLEAN).mean()


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("plain.png", None, 0),
        ("alpha.png", "RGBA", 0),
        ("palette.png", "P", 0),
        ("palette.gif", "P", 0),
        ("cmyk.tiff", "CMYK", 0),
        ("plain.bmp", None, 0),
        ("Zoë 顔 وجه's $(face) 100%.PNG", None, 0),
        ("cmyk.JPG", "CMYK", 2),
        ("lossy.webp", None, 4),
    ],
)
def test_every_kind_of_image_reads_like_the_clean_one(tmp_path, name, mode, tolerance):
    path = saved(tmp_path / name, mode=mode)
    assert is_media(path)
    assert not is_clip(path)
    assert read_image(path).dtype == np.uint8
    assert error(read_image(path)) <= tolerance


@pytest.mark.parametrize("suffix", ["png", "jpg", "tiff", "webp"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, CLEAN[:, ::-1]), (3, CLEAN[::-1, ::-1]), (6, np.rot90(CLEAN)), (8, np.rot90(CLEAN, -1))],
)
def test_exif_orientation_is_applied_once(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert error(read_image(saved(tmp_path / f"a.{suffix}", stored, exif=exif))) < 4


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "renamed.jpg"])
def test_heic_is_turned_upright_whatever_its_extension(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = pillow_heif.from_pillow(Image.fromarray(np.rot90(CLEAN)))
    stored.save(tmp_path / name, quality=90, exif=exif.tobytes())
    assert error(read_image(tmp_path / name)) < 4


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    path = saved(tmp_path / f"a.{suffix}", GREY.astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_image(path), GREY)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tiff", "pnm"])
@pytest.mark.parametrize("clean", [GREY, CLEAN])
def test_fewer_bits_in_a_file_of_sixteen_keep_their_brightness(tmp_path, bits, suffix, clean):
    stored = clean if clean.ndim == 2 else clean[..., ::-1]
    cv2.imwrite(path := tmp_path / f"a.{suffix}", stored.astype(np.uint16) << (bits - 8))
    np.testing.assert_allclose(read_image(path), clean, atol=1)


def test_a_dark_image_of_eight_bits_stays_dark(tmp_path):
    np.testing.assert_array_equal(read_image(saved(tmp_path / "a.png", CLEAN // 8)), CLEAN // 8)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    "odd", [(282, 2, 3, b"72"), (305, 11, 1, b"\0\0\x80?"), (34665, 2, 2, b"x")]
)
def test_only_the_orientation_of_exif_matters(tmp_path, suffix, odd):
    fields = struct.pack("<HHI4s", 274, 3, 1, b"\6") + struct.pack("<HHI4s", *odd)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + fields + bytes(4)
    assert error(read_image(saved(tmp_path / f"a.{suffix}", np.rot90(CLEAN), exif=exif))) < 4


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("exif", [b"Exif\0\0no such thing", b"Exif\0\0II*\0\x08"])
def test_unreadable_exif_is_ignored(tmp_path, suffix, exif):
    assert error(read_image(saved(tmp_path / f"a.{suffix}", exif=exif))) < 4


@pytest.mark.parametrize(("name", "mode"), [("a.png", "L"), ("a.png", "LA"), ("a.tiff", "P")])
def test_grey_stays_one_channel_even_behind_a_palette(tmp_path, name, mode):
    np.testing.assert_array_equal(read_image(saved(tmp_path / name, GREY, mode)), GREY)


def test_what_is_hidden_under_transparency_stays_hidden(tmp_path):
    pixels = np.dstack([CLEAN, np.full_like(GREY, 255)])
    pixels[:8, :, 3] = 0
    read = read_image(saved(tmp_path / "a.png", pixels))
    assert (read[:8] == 255).all()
    np.testing.assert_array_equal(read[8:], CLEAN[8:])


def test_a_phone_photo_with_a_second_image_inside_is_a_still(tmp_path):
    depth = [Image.new("RGB", (8, 8))]
    path = saved(tmp_path / "a.jpg", format="MPO", save_all=True, append_images=depth)
    (frame,) = iter_frames(path)
    assert error(frame.pixels) < 4


def test_a_still_is_repeated(tmp_path):
    frames = read_frames(saved(tmp_path / "a.png"), 3)
    assert [(frame.index, frame.time, error(frame.pixels)) for frame in frames] == [(0, 0, 0)] * 3


@pytest.mark.parametrize("suffix", ["png", "jpg", "tiff", "webp", "gif", "bmp"])
def test_a_truncated_image_is_named(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 256, CLEAN.shape, np.uint8)
    path = saved(tmp_path / f"cut.{suffix}", noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(MediaError, match=rf"cut\.{suffix} is truncated"):
        read_frames(path, 1)


@pytest.mark.parametrize("name", ["a.jpg", "a.gif", "a.mp4"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "is a Git LFS"),
        (b"<html>Not found</html>", "is truncated"),
    ],
)
def test_a_file_without_content_is_named_with_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(MediaError, match=f"{name} {cause}") as raised:
        read_frames(tmp_path / name, 1)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    data = saved(tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    checksum = struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(data[:12] + header + checksum + data[33:])
    with pytest.raises(MediaError, match="too many pixels"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.jpg", "a.{}"])
@pytest.mark.parametrize("kind", ["gif", "webp", "png", "avif"])
def test_an_animation_is_read_whole_or_not_at_all(tmp_path, kind, name):
    first, *rest = [Image.new("L", (16, 16), shade) for shade in (0, 100, 200)]
    path, exact = tmp_path / name.format(kind), {"lossless": True, "quality": 100}
    first.save(path, kind, save_all=True, append_images=rest, duration=[50, 300, 50], **exact)
    assert is_clip(path)
    frames = [(frame.time, frame.pixels[0, 0].tolist()) for frame in iter_frames(path)]
    assert frames == [(0, [0] * 3), (0.05, [100] * 3), (0.35, [200] * 3)]
    with pytest.raises(MediaError, match="is an animation"):
        decode_image(path.read_bytes())


def test_a_tiff_may_hold_smaller_copies_but_no_second_page(tmp_path):
    large = CLEAN.repeat(8, axis=0).repeat(8, axis=1)
    thumbnail, marked, page = (Image.new("RGB", (side, side)) for side in (160, 400, 400))
    marked.encoderinfo = {"tiffinfo": {254: 1}}
    path = saved(tmp_path / "a.tiff", large, save_all=True, append_images=[marked, thumbnail])
    np.testing.assert_array_equal(read_image(path), large)
    for pixels, more in [(large, [thumbnail, page]), (CLEAN, [thumbnail])]:
        saved(path, pixels, save_all=True, append_images=more)
        with pytest.raises(MediaError, match="has several pages"):
            read_frames(path, 1)


def test_a_folder_of_frames_is_read_in_numerical_order(tmp_path):
    for number in range(1, 12):
        saved(tmp_path / f"take2_{number}.png", np.full((4, 4), number, np.uint8))
    (tmp_path / "._take2_1.png").write_bytes(b"resource fork")
    assert is_clip(tmp_path)
    assert [frame.pixels[0, 0, 0] for frame in iter_frames(tmp_path)] == list(range(1, 12))
    assert [frame.index for frame in read_frames(tmp_path, 3)] == [0, 5, 10]
    saved(tmp_path / "portrait.png")
    assert not is_clip(tmp_path)


def test_reading_an_image_loads_neither_pyav_nor_pandas(tmp_path):
    code = (
        "import sys, pathlib, facefold.media as m; m.read_frames(pathlib.Path(sys.argv[1]), 1);"
        "sys.exit('av' in sys.modules or 'pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, saved(tmp_path / "a.png")]).returncode == 0


def test_bytes_decode_as_their_file_does(tmp_path):
    Image.radial_gradient("L").save(path := tmp_path / "a.png")
    np.testing.assert_array_equal(decode_image(path.read_bytes()), read_image(path))
    with pytest.raises(MediaError, match="The image is truncated"):
        decode_image(path.read_bytes()[:200])
