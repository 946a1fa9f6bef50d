"""Reading and writing video files, with PyAV."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nasx.common.errors import NasxError
from nasx.common.files import LFS_POINTER, is_lfs_pointer
from nasx.common.progress import count
from nasx.data.images import MAX_PIXELS, Pixels

# The endings of the files of each of FFmpeg's formats. FFmpeg goes by a file's content, and is held
# to these formats because a playlist could make it open other files or the network.
_FORMATS = {
    "mov": (".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v"),
    "avi": (".avi", ".divx"),
    "matroska": (".mkv", ".webm"),
    "mpegts": (".ts", ".mts", ".m2ts", ".m2t", ".tod"),
    "mpeg": (".mpg", ".mpeg", ".vob"),
    "asf": (".wmv", ".asf"),
    "flv": (".flv",),
    "ogg": (".ogv",),
    "mxf": (".mxf",),
    "dv": (".dv",),
    "dhav": (".dav",),
    "ivf": (".ivf",),
    "yuv4mpegpipe": (".y4m",),
    "mpegvideo": (".m2v",),
    "h264": (".h264", ".264"),
    "hevc": (".h265", ".265", ".hevc"),
    "mjpeg": (".mjpeg", ".mjpg"),
    "jpeg_pipe": (),  # Most Motion JPEG is taken for this.
}
VIDEO_SUFFIXES = tuple(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
# For the other formats, FFmpeg estimates the length from what is left of the file.
_STATE_THEIR_LENGTH = {"mov", "avi", "matroska", "asf", "flv", "mxf"}
# A whole file may fall short of its stated length by this many packets of pictures or of sound.
_SLACK_PACKETS = 2
_USUAL_RATE = Fraction(25)
_TICK = Fraction(1, 90_000)  # of a second


class BadVideo(NasxError):
    """A video file of which nothing can be used, and why."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path} cannot be read as a video: {cause}.")
        self.cause = cause


class NoPyAV(NasxError):
    """No video can be read or written here."""

    cause = "video needs PyAV; install it with: pip install av"

    def __init__(self) -> None:
        super().__init__("Video needs PyAV. Install it with: pip install av")


class VideoFrame(NamedTuple):
    """One picture of a video as a player shows it: upright, and with square pixels."""

    seconds: float  # since the first
    pixels: Pixels


def is_video(path: str) -> bool:
    """Whether a file is named like a video."""
    return path.lower().endswith(VIDEO_SUFFIXES)


def stated_frames(path: str) -> float:
    """The frames that a video says it has: infinite if it does not say, and 0 if it is unusable."""
    with suppress(BadVideo, NoPyAV), _opened(path) as video:
        stream = video.streams.best("video")
        if stream is not None:
            return int(stream.frames) or math.inf
    return 0


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    av = _pyav()
    try:
        with open(path, "rb") as file:
            if is_lfs_pointer(file.peek()):
                raise BadVideo(path, LFS_POINTER)
            options = {"format_whitelist": ",".join(_FORMATS)}
            with av.open(file, options=options, **_any_tags(av)) as video:
                yield video
    except (FileNotFoundError, PermissionError) as error:
        raise BadVideo(path, str(error.strerror)) from error
    except (av.FFmpegError, OSError) as error:
        raise BadVideo(path, "it is damaged, cut short, or of an unknown format") from error


class VideoReader:
    """A video's frames, one at a time. It reads on past damage, and names it after the last."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.pixel_aspect = Fraction(1)  # a stored pixel's width over its height
        self._frames = 0
        self._is_corrupt = False
        self._ends_s: dict[int, float] = {}  # of the packets that were read, by stream
        self._sound_packet_s = 0.0
        self._missing_s = 0.0
        self._stated_frames = 0

    def __iter__(self) -> Iterator[VideoFrame]:
        with _opened(self.path) as video:
            yield from self._shown_frames(video)
        if not self._frames:
            raise BadVideo(self.path, "none of its frames can be decoded")

    @property
    def damage(self) -> str | None:
        """What was wrong with the file, once it has been read. None if nothing was."""
        read = count(self._frames, "frame")
        if self._stated_frames > self._frames:
            read = f"{self._frames:,} of its {self._stated_frames:,} frames"
        if self._missing_s:
            return f"it ends {self._missing_s:.2f} s early, and only {read} could be read"
        if self._is_corrupt:
            return f"some frames are missing or spoilt, and {read} could be read"
        return None

    def _shown_frames(self, video: Any) -> Iterator[VideoFrame]:
        stream = video.streams.best("video")
        if stream is None:
            raise BadVideo(self.path, "it holds no pictures")
        if stream.codec_context is None:
            raise BadVideo(self.path, "PyAV has no decoder for its codec")
        self.pixel_aspect = stream.sample_aspect_ratio or self.pixel_aspect
        self._stated_frames = stream.frames
        period_s = float(1 / (stream.average_rate or stream.guessed_rate or _USUAL_RATE))
        for seconds, frame in _timed(self._decoded(video, stream), period_s):
            if not self._frames:
                matrix = _display_matrix(frame)
            self._frames += 1
            yield VideoFrame(seconds, _upright(self._square_pixels(frame), matrix))
        missing_s = _missing_seconds(video, stream, self._ends_s)
        if missing_s > _SLACK_PACKETS * max(period_s, self._sound_packet_s):
            self._missing_s = missing_s

    def _decoded(self, video: Any, stream: Any) -> Iterator[Any]:
        """PyAV's frames. A packet that cannot be decoded costs only its own."""
        errors = _pyav().FFmpegError
        for packet in self._packets(video, stream):
            try:
                frames = stream.decode(packet)
            except errors:
                self._is_corrupt = True
                continue
            for frame in frames:
                self._is_corrupt |= frame.is_corrupt
                frame.time_base = stream.time_base
                if _format_of(video) == "avi":
                    # AVI has only the times of decoding, which FFmpeg shuffles with the B-frames.
                    frame.pts = frame.dts
                yield frame

    def _packets(self, video: Any, stream: Any) -> Iterator[Any]:
        """The stream's packets, and then None, for which a decoder gives up its last frames."""
        try:
            for packet in video.demux():
                self._note_times(packet)
                if packet.stream is stream and packet.size:
                    self._is_corrupt |= packet.is_corrupt
                    yield packet
        # PyAV raises IndexError where damage looks like the start of a new stream.
        except (_pyav().FFmpegError, IndexError):
            self._is_corrupt = True
        yield None

    def _note_times(self, packet: Any) -> None:
        if packet.pts is None:
            return
        length_s = float((packet.duration or 0) * packet.time_base)
        end_s = float(packet.pts * packet.time_base) + length_s
        index = packet.stream.index
        self._ends_s[index] = max(end_s, self._ends_s.get(index, 0))
        if packet.stream.type == "audio":
            self._sound_packet_s = max(length_s, self._sound_packet_s)

    def _square_pixels(self, frame: Any) -> Pixels:
        """The frame at its own height, and at the width that gives objects their true shape."""
        width = max(round(frame.width * self.pixel_aspect), 1)
        if width * frame.height > MAX_PIXELS:
            raise BadVideo(self.path, f"its frames of {width}x{frame.height} are too large")
        pixels: Pixels = frame.to_ndarray(width=width, format="rgb24")
        return pixels


def _timed(frames: Iterator[Any], period_s: float) -> Iterator[tuple[float, Any]]:
    """Each frame with the seconds since the first. They rise even where a file's clock restarts."""
    seconds, clock_s = -period_s, None
    for frame in frames:
        step_s = 0 if None in (frame.time, clock_s) else frame.time - clock_s
        seconds += step_s if step_s > 0 else period_s
        clock_s = frame.time
        yield seconds, frame


def _format_of(video: Any) -> str:
    return str(video.format.name).partition(",")[0]


def _missing_seconds(video: Any, stream: Any, ends_s: dict[int, float]) -> float:
    """By how much the packets that were read fall short of the length that the file states."""
    name = _format_of(video)
    if name not in _STATE_THEIR_LENGTH:
        return 0
    if not stream.frames:
        # The length is that of the longest stream, which may be the sound.
        return float((video.duration or 0) / 1e6 - max(ends_s.values(), default=0))
    # FFmpeg shortens a cut AVI file's duration, but not its count of frames, which are its ticks.
    ticks = stream.frames if name == "avi" else (stream.start_time or 0) + (stream.duration or 0)
    return float(ticks * stream.time_base - ends_s.get(stream.index, 0))


def _display_matrix(frame: Any) -> NDArray[np.int32]:
    """A phone stores its picture sideways or mirrored. A player shows (x, y) at (x, y) @ this."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return np.eye(2, dtype=np.int32)
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2]


def _upright(pixels: Pixels, matrix: NDArray[np.int32]) -> Pixels:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    x_step, y_step = np.where(matrix.diagonal() < 0, -1, 1)
    return np.ascontiguousarray(pixels[::y_step, ::x_step])


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[float, Image.Image], None]]:
    """A function that adds a picture to an MP4 file, at a time in seconds."""
    av = _pyav()
    with path.open("wb") as file, av.open(file, "w", format="mp4") as video:
        codec = "libx264" if "libx264" in av.codecs_available else "mpeg4"
        # With x264's usual preset, encoding a frame takes about as long as detecting in it.
        options = {"preset": "superfast"} if codec == "libx264" else {}
        stream = video.add_stream(codec, _USUAL_RATE, options)
        encoder = stream.codec_context
        encoder.time_base = _TICK if codec == "libx264" else Fraction(1, 1000)
        ticks: list[int] = []

        def add(seconds: float, picture: Image.Image) -> None:
            if not ticks:
                # Video codecs want even sides.
                encoder.width, encoder.height = (side + side % 2 for side in picture.size)
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), format="rgb24")
            frame.time_base = encoder.time_base
            ticks.append(max(round(seconds / frame.time_base), ticks[-1] + 1 if ticks else 0))
            frame.pts = ticks[-1]
            video.mux(stream.encode(frame))

        yield add
        if ticks:
            video.mux(stream.encode())


def _any_tags(av: Any) -> dict[str, str]:
    """Cameras write their tags in any encoding. A PyAV without this setting takes them all."""
    has_setting = hasattr(av.container.Container, "metadata_errors")
    return {"metadata_errors": "replace"} if has_setting else {}


def _pyav() -> Any:
    try:
        import av
    except ImportError:
        raise NoPyAV from None
    return av
