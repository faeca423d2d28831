"""The card of cases/, and FFmpeg's command, which stores it in other ways."""

import subprocess

import pytest

RED, GREEN = [16, 16, 40, 40], [112, 16, 136, 40]


def found(line):
    return {item["label"]: item for item in line["objects"]}


def check(line, pixel_aspect=1):
    seen = found(line)
    assert set(seen) == {"red", "green", "upright", "level"}
    for label, (x1, y1, x2, y2) in {"red": RED, "green": GREEN}.items():
        assert seen[label]["box"] == pytest.approx([x1 / pixel_aspect, y1, x2 / pixel_aspect, y2], abs=1)
        assert seen[label]["score"] > 0.9
    assert seen["level"]["score"] == pytest.approx(0.8, abs=0.015)


def ffmpeg(*words):
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, words)], check=True, timeout=120)
    return words[-1]


def ffprobe(path, entries):
    """One row for each stream, packet or frame."""
    command = ["ffprobe", "-v", "quiet", "-select_streams", "v", "-show_entries", entries, "-of", "csv=p=0", path]
    return [row.strip(",").split(",") for row in subprocess.check_output(command, text=True).split()]
