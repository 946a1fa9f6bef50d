"""`predict` reads every file that it is given as a viewer shows it, or says what it could not."""

import json
import math
import shutil
import struct
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from nasx import api
from nasx.cli.predict import predict
from nasx.data.loading import load_dataset
from nasx.data.video import VideoReader, stated_frames
from tests.support.constant_onnx import constant_detector
from tests.support.listener import Listener, interrupt_at
from tests.support.scenes import put

NOISE = np.random.default_rng(0).integers(0, 256, (64, 200, 3), np.uint8)
INDEX_FIRST = {"movflags": "faststart"}


@pytest.fixture
def model():
    """It finds the middle half of a square image."""
    return constant_detector(Path("model.onnx"), [(0, 32, 32, 96, 96)], ["cat", "dog"])


def write_video(name, frames=2, *, codec="libx264", width=64, aspect=1, sound_s=0, **container):
    """Noise that pans, at 25 frames a second. Its top left corner is white."""
    Path(name).parent.mkdir(exist_ok=True)
    with av.open(name, "w", **container) as video:
        stream = video.add_stream(codec, 25, width=width, height=64)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        stream.codec_context.gop_size = 10
        sound = video.add_stream("aac", 8000, layout="mono") if sound_s else None
        for number in range(frames):
            pixels = NOISE[:, number : number + width] // 2
            pixels[:16, :16] = 255
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        video.mux(stream.encode())
        if sound:
            silence = np.zeros((1, 8000 * sound_s), np.float32)
            frame = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
            frame.sample_rate, frame.pts = 8000, 0
            video.mux([*sound.encode(frame), *sound.encode()])
    return Path(name)


def write_image(name):
    return put(Path(name), Image.new("RGB", (64, 64)))


def listing():
    return json.loads(Path("predictions/predictions.json").read_text())


def test_a_folders_videos_are_predicted_but_not_nasxs_own(model):
    write_image("media/a.png")
    write_video("media/clip.mp4")
    for _ in range(2):
        image, video = api.predict(model, ["media"], out=Path("media"))
        assert (image.image, video.video, len(video.frames)) == ("media/a.png", "media/clip.mp4", 2)
        shutil.rmtree("media/.nasx")
    assert video.picture == "media/clip.boxes.mp4"


@pytest.mark.parametrize(
    ("name", "codec", "container"),
    [
        ("a.MTS", "libx264", "mpegts"),
        ("a.m2ts", "libx264", "mpegts"),
        ("a.avi", "libx264", "avi"),
        ("a.3gp", "mpeg4", "3gp"),
        ("a.vob", "mpeg2video", "vob"),
        ("a.wmv", "wmv2", "asf"),
        ("a.flv", "flv", "flv"),
        ("a.ogv", "libvpx", "ogg"),
        ("a.mxf", "mpeg2video", "mxf"),
        ("a.264", "libx264", "h264"),
        ("a.mjpeg", "mjpeg", "mjpeg"),
    ],
)
def test_usual_containers_are_read_whole_and_in_time(model, name, codec, container):
    (video,) = api.predict(model, [write_video(name, 12, codec=codec, format=container)])
    assert [frame.seconds for frame in video.frames] == pytest.approx(np.arange(12) / 25)
    assert video.damage is None


def test_a_videos_length_is_known_before_it_is_decoded():
    assert stated_frames(str(write_video("a.mp4", 5))) == 5
    assert stated_frames(str(write_video("a.mkv", 5))) == math.inf
    assert stated_frames(str(put(Path("b.mp4"), "no video"))) == 0


def test_tags_in_another_encoding_do_no_harm(model):
    file = write_video("a.avi", codec="mpeg4")
    file.write_bytes(file.read_bytes().replace(b"Lavf", "相机".encode("gbk")))
    assert len(api.predict(model, [file])[0].frames) == 2


def test_pixels_that_are_not_square_are_stretched_as_a_player_does(model):
    listener = Listener()
    (video,) = api.predict(model, [write_video("a.mp4", width=32, aspect=2)], progress=listener)
    assert video.frames[0].detections[0].box_xyxy == [16, 16, 48, 48]
    assert video.size_wh == [64, 64] and "64x64" in listener.text
    assert next(iter(VideoReader(video.picture))).pixels.shape == (640, 640, 3)


@pytest.mark.parametrize(
    ("matrix", "shape", "white_corner"),
    [
        ((1, 0, 0, 1), (64, 96), (0, 0)),
        ((0, 1, -1, 0), (96, 64), (0, -1)),  # a phone that is held upright
        ((0, -1, 1, 0), (96, 64), (-1, 0)),
        ((-1, 0, 0, -1), (64, 96), (-1, -1)),
        ((-1, 0, 0, 1), (64, 96), (0, -1)),  # mirrored
        ((0, 1, 1, 0), (96, 64), (0, 0)),
    ],
)
def test_a_video_is_turned_and_mirrored_by_its_display_matrix(matrix, shape, white_corner):
    def packed(a, b, c, d):
        return struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)

    file = write_video("a.mp4", width=48, aspect=2)
    # The file's last matrix is its track's.
    before, _, after = file.read_bytes().rpartition(packed(1, 0, 0, 1))
    file.write_bytes(before + packed(*matrix) + after)
    for _, pixels in VideoReader("a.mp4"):
        assert pixels.shape[:2] == shape and pixels[white_corner].min() > 200


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"options": INDEX_FIRST}),
        ("a.mkv", {}),
        ("a.flv", {}),
        ("a.avi", {"codec": "mjpeg"}),
    ],
)
def test_a_cut_off_video_gives_its_frames_and_says_so(model, name, options):
    data = write_video(name, 30, **options).read_bytes()
    Path(name).write_bytes(data[: len(data) * 6 // 10])
    listener = Listener()
    (video,) = api.predict(model, [name], progress=listener)
    assert 5 < len(video.frames) < 25 and f"only {len(video.frames)} " in video.damage
    assert video.damage in listener.text and listing()["videos"][0]["damage"] == video.damage


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.wmv", "a.ts"])
def test_sound_that_outlasts_the_pictures_is_no_damage(name):
    video = VideoReader(str(write_video(name, 5, sound_s=2)))
    assert len(list(video)) == 5 and video.damage is None


def test_the_frames_after_a_damaged_stretch_are_read():
    data = bytearray(write_video("a.mp4", 50, options=INDEX_FIRST).read_bytes())
    fifth = len(data) // 5
    data[2 * fifth : 3 * fifth] = bytes(fifth)
    Path("a.mp4").write_bytes(data)
    video = VideoReader("a.mp4")
    assert list(video)[-1].seconds == pytest.approx(49 / 25)
    assert "missing or spoilt" in video.damage and "of its 50 frames" in video.damage


def test_a_file_that_cannot_be_read_costs_no_other(model, capsys):
    files = [write_image("a.png"), put(Path("b.mp4"), "junk"), put(Path("c.jpg"), "junk")]
    files += [write_video("d.mp4"), put(Path("e.mov"), "")]
    predict(str(model), list(map(str, files)))
    found = listing()
    assert (len(found["images"]), len(found["videos"])) == (1, 1)
    assert [each["file"] for each in found["left_out"]] == ["b.mp4", "c.jpg", "e.mov"]
    assert "b.mp4: left out" in capsys.readouterr().out
    with pytest.raises(api.NasxError, match="None of the 2 files"):
        api.predict(model, ["b.mp4", "c.jpg"])
    assert listing() == found


def test_images_that_are_run_together_get_what_each_gets_alone(trained, shapes):
    files = [put(Path("junk.jpg"), "junk")]
    for number, path in enumerate(load_dataset(shapes).split("val").paths[:4]):
        files.append(Path(f"{number}.png"))
        Image.open(path).resize((90 + 40 * number, 120)).save(files[-1])
    files.insert(3, put(Path("more junk.jpg"), "junk"))
    together = api.predict(trained.folder, files, confidence=0.01)
    assert [each.image for each in together] == ["0.png", "1.png", "2.png", "3.png"]
    for found in together:
        (alone,) = api.predict(trained.folder, [found.image], confidence=0.01, out=Path("alone"))
        assert found.detections
        assert Image.open(found.picture).size == Image.open(alone.picture).size
        for box, wanted in zip(found.detections, alone.detections, strict=True):
            assert box.label == wanted.label
            assert box.box_xyxy == pytest.approx(wanted.box_xyxy, abs=0.02)


def test_without_pyav_a_folders_images_are_still_predicted(model, monkeypatch):
    write_image("media/a.png")
    write_video("media/clip.mp4")
    monkeypatch.setitem(sys.modules, "av", None)
    found = api.predict(model, ["media"])
    assert len(found) == 1 and "pip install av" in found.left_out[0].reason


def test_an_interrupted_run_keeps_the_files_that_it_finished(model):
    files = [write_image("a.png"), write_video("b.mp4")]
    with pytest.raises(KeyboardInterrupt):
        api.predict(model, files, progress=interrupt_at("Predicting in b.mp4"))
    assert [each["image"] for each in listing()["images"]] == ["a.png"]


def test_files_that_differ_only_in_their_endings_get_a_picture_each_in_any_run(model):
    files = [write_image("a.jpg"), write_image("a.png"), write_video("a.mp4")]
    wanted = ["a.jpg.boxes.jpg", "a.png.boxes.jpg", "a.boxes.mp4"]
    assert [Path(each.picture).name for each in api.predict(model, files)] == wanted
    assert [Path(api.predict(model, [file])[0].picture).name for file in files] == wanted


def test_no_two_files_share_a_picture(model):
    files = [write_image(name) for name in ("x/a.jpg", "y/A.jpg", "y/a.2.jpg", "z/a.png")]
    assert len({each.picture.lower() for each in api.predict(model, files)}) == 4


def test_pages_that_are_not_read_are_named(model):
    page = Image.new("RGB", (64, 64))
    page.save("a.tif", save_all=True, append_images=[page, page])
    listener = Listener()
    api.predict(model, ["a.tif"], progress=listener)
    assert "a.tif holds 3 pictures" in listener.text
