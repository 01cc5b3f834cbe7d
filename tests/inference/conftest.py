from fractions import Fraction

import av
import numpy as np
import pytest


@pytest.fixture
def film(tmp_path):
    """Writes frames as an H.264 file, each at its time in milliseconds."""

    def write(frames, milliseconds, name="film.mp4"):
        with av.open(tmp_path / name, "w") as file:
            stream = file.add_stream("libx264", options={"crf": "12", "preset": "ultrafast"})
            stream.height, stream.width = frames[0].shape[:2]
            stream.codec_context.time_base = stream.time_base = Fraction(1, 1000)
            for pixels, stamp in zip(frames, milliseconds, strict=True):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
                frame.pts, frame.time_base = stamp, Fraction(1, 1000)
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
        return tmp_path / name

    return write
