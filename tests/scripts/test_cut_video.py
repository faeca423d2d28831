"""The demo's cameras."""

import cv2
import numpy as np
import pytest

from bench.tools.detectors import read_frames
from scripts.cut_video import cut


@pytest.fixture
def ramp(tmp_path):
    """Twelve frames, each 20 grey levels brighter than the last."""
    writer = cv2.VideoWriter(str(tmp_path / "ramp.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (32, 16))
    for index in range(12):
        writer.write(np.full((16, 32, 3), 20 * index, np.uint8))
    writer.release()
    return tmp_path / "ramp.avi"


def test_stretches_are_evenly_spaced(ramp, tmp_path):
    outputs = [tmp_path / f"{index}.avi" for index in range(3)]
    cut(ramp, 2, outputs)
    shown = [[round(frame.mean() / 20) for frame in read_frames(output, 2)] for output in outputs]
    assert shown == [[0, 1], [4, 5], [8, 9]]


def test_a_short_video_is_refused(ramp, tmp_path):
    with pytest.raises(SystemExit, match="does not hold"):
        cut(ramp, 7, [tmp_path / "0.avi", tmp_path / "1.avi"])
