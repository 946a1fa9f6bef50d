import json
from pathlib import Path

import av
import numpy as np
import pytest

from nasx import api
from nasx.data.video import VideoReader, video_writer
from tests.support import scenes


def test_the_threshold_travels_to_the_file_and_to_predict(trained, shipped, shapes):
    scored = api.evaluate(trained.folder, min_precision=0.9, min_recall=0.5, out=Path("out"))
    threshold = scored.best_f1.confidence
    assert scored.at_threshold.confidence == threshold != 0.25
    assert scored.for_precision.precision >= 0.9 and scored.for_recall.recall >= 0.5
    assert {Path("out/curves.png"), Path("out/confusion.png")} <= {*scored.files}
    images = [shapes / "images" / "val"]
    found = api.predict(shipped, images)
    assert found == api.predict(shipped, images, confidence=threshold)
    assert sum(len(each.detections) for each in found) == np.sum(np.array(scored.confusion)[:, :-1])


def test_the_worst_mistakes_are_drawn_and_do_not_outlive_them(trained):
    for confidence, drawn in (1, "misses.jpg"), (0.001, "false_alarms.jpg"), (1, "misses.jpg"):
        files = api.evaluate(trained.folder, confidence=confidence, out=Path("out")).files
        assert Path("out", drawn) in files
    assert not Path("out/false_alarms.jpg").exists()


def test_models_are_compared_in_pairs(trained, shipped):
    small = api.export(trained.folder, Path("small.onnx"), image_size=32).path
    first, same, worse = api.compare([trained.folder, shipped, small]).models
    assert same.lead_interval == pytest.approx((0, 0), abs=1e-3)
    assert worse.lead == worse.ap - first.ap
    assert worse.lead_interval[0] < worse.lead < worse.lead_interval[1] < 0


def test_a_video_gives_a_video_and_each_frames_boxes(shipped):
    pictures, times = [scenes.scene(900 + i, (192, 128)).image for i in range(3)], [0, 0.1, 0.5]
    with video_writer(Path("clip.mp4")) as add:
        for seconds, picture in zip(times, pictures, strict=True):
            add(seconds, picture)
    still = scenes.put(Path("last.png"), pictures[-1])
    video, image = api.predict(shipped, ["clip.mp4", still])
    assert [frame.seconds for frame in video.frames] == times
    assert [frame.seconds for frame in VideoReader(video.picture)] == pytest.approx(times)
    wanted = image.detections[0].box_xyxy
    assert any(box.box_xyxy == pytest.approx(wanted, abs=3) for box in video.frames[-1].detections)
    assert (
        len(json.loads(Path("predictions/predictions.json").read_text())["videos"][0]["frames"])
        == 3
    )


def test_a_playlist_is_no_video(shipped):
    with video_writer(Path("other.mp4")) as add:
        add(0, scenes.scene(1).image)
    Path("list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with av.open("list.mp4") as video:
        assert video.streams.video
    with pytest.raises(api.NasxError, match="cannot be read as a video"):
        api.predict(shipped, ["list.mp4"])
    assert not list(Path("predictions").glob("*.mp4"))
