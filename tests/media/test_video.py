import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest

from facefold.media import MediaError, iter_frames, read_frames

COUNT = 50
X265 = {"x265-params": "log-level=none:keyint=12:min-keyint=1:pools=none:frame-threads=1"}
KINDS = {
    "h264.mp4": ("libx264", {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}),
    "open-gop.mp4": ("libx264", {"x264-params": "bframes=3:b-adapt=0:scenecut=0:open-gop=1"}),
    "h264.mkv": ("libx264", {}),
    "h264.flv": ("libx264", {}),
    "h264.avi": ("libx264", {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}),
    "h264.mts": ("libx264", {}),
    "hevc.MOV": ("libx265", X265),
    "vp9.webm": ("libvpx-vp9", {"deadline": "realtime"}),
    "xvid.avi": ("mpeg4", {"bf": "2"}),
    "open-gop.avi": ("mpeg4", {"bf": "2", "g": "30", "sc_threshold": "1000000000"}),
    "short-gop.avi": ("mpeg4", {"bf": "3", "g": "7", "sc_threshold": "1000000000"}),
    "open-h264.avi": (
        "libx264",
        {"x264-params": "bframes=3:b-adapt=0:scenecut=0:open-gop=1:keyint=10"},
    ),
    "mpeg2.avi": ("mpeg2video", {"bf": "2", "sc_threshold": "1000000000"}),
    "hevc.mts": ("libx265", X265),
    "h264.mpg": ("libx264", {}),
    "mpeg2.mpg": ("mpeg2video", {"bf": "2"}),
    "wmv2.wmv": ("wmv2", {}),
    "sorenson.flv": ("flv", {}),
}


def image(number):
    """The top half spells the number in six black or white bars; a red block marks a corner."""
    pixels = np.zeros((32, 96, 3), np.uint8)
    pixels[:16] = 255 * (number >> np.arange(6) & 1).repeat(16)[:, None]
    pixels[16:, :16, 0] = 255
    return pixels


def numbers(frames):
    return [int((frame.pixels[8, 8::16, 1] > 127) @ (1 << np.arange(6))) for frame in frames]


def write(path, codec="libx264", options=None, *, stamps=range(COUNT), draw=image, muxer=None):
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(codec, 25, {"g": "12", "threads": "1", **(options or {})})
        stream.height, stream.width = draw(0).shape[:2]
        for number, stamp in enumerate(stamps):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(draw(number)))
            frame.pts, frame.time_base = stamp, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def patch(path, marker, offset, data):
    content = bytearray(path.read_bytes())
    at = content.index(marker) + offset
    content[at : at + len(data)] = data
    path.write_bytes(content)


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory):
    return write(tmp_path_factory.mktemp("video") / request.param, *KINDS[request.param])


def test_every_frame_comes_in_order_with_its_time(video):
    frames = list(iter_frames(video))
    assert numbers(frames) == [frame.index for frame in frames] == list(range(COUNT))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(COUNT) / 25)


def test_frames_are_spread_evenly(video):
    assert numbers(read_frames(video, 8)) == [0, 7, 14, 21, 28, 35, 42, 49]
    assert numbers(read_frames(video, 1)) == [25]


def test_seeking_reaches_the_very_frames_that_are_asked_for(video):
    for first in range(COUNT - 2):
        frames = read_frames(video, 2, first / 25, (first + 3) / 25)
        assert numbers(frames) == [frame.index for frame in frames] == [first, first + 2]
    assert numbers(iter_frames(video, 1, 1.2)) == [25, 26, 27, 28, 29]


def joined(path, codec, *parts):
    """Recordings of 25 frames, appended byte for byte. Each part is arguments of `write`."""
    contents = []
    for number, part in enumerate(parts):
        part = {"stamps": range(25), "draw": lambda n, first=25 * number: image(first + n)} | part
        contents.append(write(path, codec, {"bf": "2"}, **part).read_bytes())
    path.write_bytes(b"".join(contents))
    return path


@pytest.mark.parametrize(
    ("name", "codec", "second"),
    [
        ("a.mpg", "mpeg2video", {}),
        ("a.mpg", "libx264", {}),
        ("a.mts", "libx264", {}),
        ("a.mts", "libx264", {"stamps": range(20, 45)}),
        ("a.mts", "libx264", {"stamps": range(25, 50)}),
        ("a.mts", "libx264", {"stamps": range(10**6, 10**6 + 25)}),
        ("a.mts", "libx264", {"draw": lambda n: np.tile(image(25 + n), (2, 1, 1))}),
        ("a.m2ts", "mpeg2video", {}),
        ("a.mkv", "libx264", {}),
        ("a.webm", "libvpx", {}),
        ("a.avi", "mpeg4", {}),
    ],
)
def test_joined_recordings_follow_each_other(tmp_path, name, codec, second):
    path = joined(tmp_path / name, codec, {}, second)
    frames = list(iter_frames(path))
    assert numbers(frames) == [frame.index for frame in frames] == list(range(50))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(50) / 25, abs=0.09)
    assert numbers(read_frames(path, 2)) == [0, 49]
    assert numbers(read_frames(path, 1, frames[40].time, frames[41].time)) == [40]


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "libx264"), ("a.webm", "libvpx")])
def test_a_third_matroska_recording_is_not_lost_in_silence(tmp_path, name, codec):
    path = joined(tmp_path / name, codec, {}, {}, {})
    assert plain_count(path) == 50
    with pytest.raises(MediaError, match="several recordings"):
        read_frames(path, 1)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_fewer_bits_in_a_video_of_sixteen_keep_their_brightness(tmp_path, bits):
    grey = np.tile(np.arange(256, dtype=np.uint16), (16, 1))
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=256, height=16, pix_fmt="gray16le")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(grey << bits - 8, "gray16le")))
        container.mux(stream.encode())
    (frame,) = read_frames(tmp_path / "a.mkv", 1)
    np.testing.assert_allclose(frame.pixels[..., 1], grey, atol=1)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.flv", "libx264"), ("a.wmv", "wmv2"), ("a.ogv", "libvpx")],
)
def test_a_recording_that_pyav_would_not_reach_is_named(tmp_path, name, codec):
    options = {"bf": "0"}
    content = write(tmp_path / name, codec, options).read_bytes()
    (tmp_path / name).write_bytes(2 * content)
    assert plain_count(tmp_path / name) in (COUNT, None)
    with pytest.raises(MediaError, match="several recordings"):
        read_frames(tmp_path / name, 1)


@pytest.mark.parametrize(
    ("codec", "muxer"), [("libx264", {"mpegts_start_pid": "400"}), ("mpeg2video", {})]
)
def test_unlike_transport_streams_are_not_half_read(tmp_path, codec, muxer):
    first = write(path := tmp_path / "a.mts", stamps=range(200)).read_bytes()
    path.write_bytes(first + write(path, codec, muxer=muxer).read_bytes())
    with pytest.raises(MediaError):
        list(iter_frames(path))


def plain_count(path):
    """How many frames PyAV alone gives, or None if it complains."""
    try:
        with av.open(str(path)) as container:
            return sum(1 for _ in container.decode(video=0))
    except av.FFmpegError:
        return None


@pytest.mark.parametrize("b_frames", ["0", "2"])
@pytest.mark.parametrize(
    "restamp", [lambda ms: ms // 80 * 80, lambda ms: ms // 400 * 400, lambda ms: 0]
)
def test_frames_that_share_a_timestamp_are_all_read(tmp_path, b_frames, restamp):
    source = write(tmp_path / "clean.mkv", options={"bf": b_frames})
    with av.open(str(source)) as clean, av.open(str(path := tmp_path / "a.mkv"), "w") as output:
        stream = output.add_stream_from_template(clean.streams.video[0])
        for packet in filter(lambda packet: packet.size, clean.demux()):
            packet.pts, packet.dts, packet.stream = restamp(packet.pts), 0, stream
            output.mux(packet)
    frames = list(iter_frames(path))
    assert numbers(frames) == [frame.index for frame in frames] == list(range(COUNT))
    assert (np.diff([frame.time for frame in frames]) > 0).all()
    for frame in frames:
        assert numbers(read_frames(path, 1, frame.time, frame.time + 0.002)) == [frame.index]


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4", "a.flv"])
def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path, name):
    path = write(tmp_path / name)
    patch(path, b"Lavf", 1, "é".encode("cp1252"))
    assert numbers(read_frames(path, 2)) == [0, 49]


def noise(number):
    return np.random.default_rng(number).integers(0, 256, (96, 128, 3), "u1")


@pytest.mark.parametrize("unit", [1, 2048])
def test_an_mpg_cut_within_a_frame_is_refused(tmp_path, unit):
    name = "a.mpg"
    content = write(tmp_path / name, "mpeg2video", {"bf": "2"}, draw=noise).read_bytes()
    for share in (0.3, 0.4, 0.5, 0.6, 0.7, 0.8):
        (tmp_path / name).write_bytes(content[: int(share * len(content)) // unit * unit])
        assert plain_count(tmp_path / name) < COUNT
        with pytest.raises(MediaError, match="truncated"):
            read_frames(tmp_path / name, 1)


def test_a_transport_stream_that_lost_packets_is_still_refused(tmp_path):
    content = write(tmp_path / "a.mts", draw=noise).read_bytes()
    middle = len(content) // 376 * 188
    (tmp_path / "a.mts").write_bytes(content[:middle] + content[middle + 5 * 188 :])
    with pytest.raises(MediaError, match="damaged"):
        list(iter_frames(tmp_path / "a.mts"))


def test_a_short_clip_repeats_frames(tmp_path):
    assert numbers(read_frames(write(tmp_path / "a.mp4", stamps=range(2)), 4)) == [0, 0, 1, 1]


def test_a_variable_frame_rate_is_sampled_by_time(tmp_path):
    stamps = [*range(20), 20, 40, 60, 80]
    path = write(tmp_path / "a.mp4", stamps=stamps)
    assert [frame.time for frame in iter_frames(path)] == pytest.approx(np.array(stamps) / 25)
    assert numbers(read_frames(path, 5)) == [0, 20, 21, 22, 23]


def test_frames_trimmed_by_an_edit_list_are_not_shown(tmp_path):
    path = write(tmp_path / "a.mp4", stamps=range(-5, 20))
    assert numbers(iter_frames(path)) == list(range(5, 25))
    assert numbers(read_frames(path, 2)) == [5, 24]


@pytest.mark.parametrize(
    ("matrix", "store"),
    [
        ((0, 1, -1, 0), np.rot90),
        ((0, -1, 1, 0), lambda pixels: np.rot90(pixels, -1)),
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_phone_video_is_turned_upright(tmp_path, matrix, store):
    path = write(tmp_path / "a.mp4", stamps=range(20), draw=lambda n: store(image(n)))
    a, b, c, d = (value << 16 for value in matrix)
    patch(path, b"tkhd", 44, struct.pack(">5i", a, b, 0, c, d))
    (frame,) = read_frames(path, 1, start=0.76)
    assert np.abs(frame.pixels.astype(int) - image(19)).mean() < 6


@pytest.mark.parametrize("claimed", [0, 7, 100_000_000])
def test_the_headers_frame_count_is_not_believed(tmp_path, claimed):
    path = write(tmp_path / "a.avi", "mpeg4")
    patch(path, b"avih", 24, struct.pack("<I", claimed))
    patch(path, b"strh", 40, struct.pack("<I", claimed))
    assert numbers(read_frames(path, 2)) == [0, 49]


@pytest.mark.parametrize(
    ("name", "muxer"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.flv", {})],
)
def test_a_truncated_video_is_refused(tmp_path, name, muxer):
    rng = np.random.default_rng(0)
    path = write(
        tmp_path / name, draw=lambda _: rng.integers(0, 256, (32, 32, 3), "u1"), muxer=muxer
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(MediaError, match=f"{name} is truncated"):
        read_frames(path, 1)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((name, "libx264") for name in ("a.avi", "a.mkv", "a.mts", "a.m2ts")),
        ("a.wmv", "wmv2"),
        ("a.ogv", "libvpx"),
    ],
)
def test_a_video_cut_anywhere_never_passes_for_a_shorter_one(tmp_path, name, codec, monkeypatch):
    whole = write(tmp_path / name, codec)
    assert numbers(read_frames(whole, 2)) == [0, 49]
    with av.open(str(whole)) as container:
        starts = [packet.pos for packet in container.demux() if (packet.pos or 0) > 0]
    ends = {start + offset for start in starts[1::7] for offset in (-1, 1)} | {starts[-1] - 1}
    ends |= {whole.stat().st_size * ninths // 9 for ninths in (4, 5, 7)}
    cuts = [tmp_path / f"{end}{name}" for end in ends]
    for end, cut in zip(ends, cuts, strict=True):
        cut.write_bytes(whole.read_bytes()[:end])
        with pytest.raises(MediaError, match="truncated"):
            read_frames(cut, 1)

    # With only what PyAV reports (errors, corrupt packets, the duration), some would pass.
    monkeypatch.setattr("facefold.media.packets.is_cut_short", lambda *arguments: False)
    lengths = []
    for cut in cuts:
        with suppress(MediaError):
            lengths.append(len(list(iter_frames(cut))))
    assert min(lengths) < COUNT


@pytest.mark.parametrize("container", ["avi", "matroska", "asf"])
def test_a_streamed_recording_that_states_no_length_is_whole(tmp_path, container):
    path = tmp_path / "a.avi"
    with path.open("wb") as file:
        pipe = SimpleNamespace(write=file.write)
        with av.open(pipe, "w", container) as output:
            stream = output.add_stream("mpeg4", 25, width=96, height=32)
            for number in range(9):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(image(number))))
            output.mux(stream.encode())
    assert numbers(read_frames(path, 2)) == [0, 8]


def test_a_recording_past_the_limit_is_refused(tmp_path):
    with pytest.raises(MediaError, match="too long"):
        read_frames(write(tmp_path / "a.mkv", stamps=[0, 7 * 3600 * 25]), 1)


def test_a_part_beyond_the_end_is_refused(tmp_path):
    with pytest.raises(MediaError, match=r"no frame from 5 s to 6 s \(its last is at 1.96 s\)"):
        read_frames(write(tmp_path / "a.mp4"), 1, 5, 6)


def test_a_name_is_never_taken_for_a_protocol_or_a_series(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = write(tmp_path / "take:2 é 顔 %d.MP4").name
    assert numbers(read_frames(Path(name), 2)) == [0, 49]


def test_a_rewritten_file_is_read_anew(tmp_path):
    assert numbers(read_frames(write(tmp_path / "a.mp4"), 2)) == [0, 49]
    assert numbers(read_frames(write(tmp_path / "a.mp4", stamps=range(9)), 2)) == [0, 8]


def test_threads_share_a_file(tmp_path):
    path = write(tmp_path / "a.mp4")
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(
            lambda n: numbers(read_frames(path, 1, n / 25, (n + 1) / 25)), range(COUNT)
        )
    assert list(parts) == [[number] for number in range(COUNT)]


@pytest.mark.parametrize("name", ["crema-d/VideoFlash/1001_DFA_ANG_XX.flv", "wild/eat.mkv"])
def test_sampling_real_video_equals_decoding_all_of_it(real_data, name):
    with av.open(str(real_data / name)) as container:
        every = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    frames = read_frames(real_data / name, 5, start=0.5)
    assert frames[-1].index == len(every) - 1
    for frame in frames:
        np.testing.assert_array_equal(frame.pixels, every[frame.index])
