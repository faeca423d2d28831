"""Cuts evenly spaced stretches out of a video, to stand in for several cameras.

python -m scripts.cut_video VIDEO FRAMES OUTPUT.avi...
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import cv2


def cut(video: Path, frames: int, outputs: Sequence[Path]) -> None:
    capture = cv2.VideoCapture(str(video))
    spacing = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)) // len(outputs)
    if spacing < frames:
        raise SystemExit(f"{video} does not hold {len(outputs)} stretches of {frames} frames")
    size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
    for output in outputs:
        writer = cv2.VideoWriter(str(output), cv2.VideoWriter.fourcc(*"MJPG"), capture.get(cv2.CAP_PROP_FPS), size)
        for _ in range(frames):
            writer.write(capture.read()[1])
        writer.release()
        for _ in range(spacing - frames):
            capture.grab()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("frames", type=int)
    parser.add_argument("outputs", type=Path, nargs="+")
    args = parser.parse_args()
    cut(args.video, args.frames, args.outputs)


if __name__ == "__main__":
    main()
