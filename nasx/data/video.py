"""Reading and writing video files, with PyAV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from nasx.common.errors import NasxError
from nasx.data.images import Pixels

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".h264")
# FFmpeg goes by a file's content, and a playlist could make it open other files or the network.
_FORMATS = "mov,mp4,avi,matroska,webm,mpeg,mpegts,mpegvideo,h264"
_USUAL_RATE = Fraction(25)
_TICK = Fraction(1, 90_000)  # of a second


class VideoFrame(NamedTuple):
    """One upright picture of a video."""

    seconds: float  # since the first
    pixels: Pixels


def read_video(path: str) -> Iterator[VideoFrame]:
    """A video's frames, one at a time."""
    av = _pyav()
    try:
        with (
            open(path, "rb") as file,
            av.open(file, options={"format_whitelist": _FORMATS}) as video,
        ):
            if not video.streams.video:
                raise NasxError(f"{path} holds no video.")
            stream, first_s = video.streams.video[0], None
            rate = stream.average_rate or _USUAL_RATE
            for number, frame in enumerate(video.decode(stream)):
                seconds = float(number / rate) if frame.time is None else frame.time
                first_s = seconds if first_s is None else first_s
                # A phone stores its picture sideways, with the angle to turn it by.
                upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield VideoFrame(seconds - first_s, np.ascontiguousarray(upright))
    except av.FFmpegError as error:
        raise NasxError(f"{path} cannot be read as a video: {error.strerror}.") from error


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[float, Image.Image], None]]:
    """A function that adds a picture to an MP4 file, at a time in seconds."""
    av = _pyav()
    with path.open("wb") as file, av.open(file, "w", format="mp4") as video:
        codec = "libx264" if "libx264" in av.codecs_available else "mpeg4"
        stream = video.add_stream(codec, _USUAL_RATE)
        stream.codec_context.time_base = _TICK if codec == "libx264" else Fraction(1, 1000)
        ticks: list[int] = []

        def add(seconds: float, picture: Image.Image) -> None:
            if not ticks:
                # Video codecs want even sides.
                stream.width, stream.height = (side + side % 2 for side in picture.size)
            frame = av.VideoFrame.from_image(picture)
            frame.time_base = stream.codec_context.time_base
            ticks.append(max(round(seconds / frame.time_base), ticks[-1] + 1 if ticks else 0))
            frame.pts = ticks[-1]
            video.mux(stream.encode(frame))

        yield add
        if ticks:
            video.mux(stream.encode())


def _pyav() -> Any:
    try:
        import av
    except ImportError:
        raise NasxError("Video needs PyAV. Install it with: pip install av") from None
    return av
