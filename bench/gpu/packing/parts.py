"""What each part of the kit holds."""

import json
import re
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from bench.gpu.packing.outline import outline
from bench.gpu.runner.kit import DETECTORS, FREE_BATCH, TIMED
from bench.tools.detectors import each_frame
from bench.tools.objects import Array

ROOT = Path(__file__).resolve().parents[3]
GLIBC = re.compile(r"lib(c|m|dl|pthread|rt)\.so")
# More than an incremental stream's lifetime.
FRAMES, WIDEST = 40, 640


def _output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def _carry(program: Path, folder: Path) -> None:
    libraries = re.findall(r"(\S+) => (/.+) \(0x", _output("ldd", program))
    for name, path in [(program.name, program), *libraries]:
        if not GLIBC.match(name):
            _output("strip", "--strip-debug", "-o", folder / name, path)


def _nv12(picture: Array) -> Array:
    scale = min(1, WIDEST / picture.shape[1])
    height, width = (round(side * scale / 2) * 2 for side in picture.shape[:2])
    planes = cv2.cvtColor(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2YUV_I420)
    return np.vstack([planes[:height], planes[height:].reshape(2, -1).T.reshape(-1, width)])


class Parts:
    """Each method fills a folder."""

    def __init__(self, build: Path, data: Path, cases: str) -> None:
        self._build, self._data, self._cases = build, data, cases

    def programs(self, folder: Path) -> None:
        _carry(self._build / "bench" / "gpu" / "abreast-probe", folder)
        if decoder := shutil.which("djpeg"):
            _carry(Path(decoder), folder)
        described = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True)
        (folder / "commit").write_text(f"{described.stdout.decode().strip()} packed {time.strftime('%F %T')}")

    def suite(self, folder: Path) -> None:
        plugin = ["-p", "bench.gpu.packing.recording", f"--record={folder}"]
        command = [sys.executable, "-m", "pytest", "tests/reference", "--quiet", "-k", self._cases, *plugin]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"The suite could not be recorded:\n{done.stdout}{done.stderr}")

    def models(self, folder: Path) -> None:
        for name in {*DETECTORS, *FREE_BATCH.values()}:
            shutil.copyfile(self._data / "models" / f"{name}.onnx", folder / f"{name}.onnx")
        for name in TIMED:
            (folder / f"{name}.json").write_text(json.dumps(outline(folder / f"{name}.onnx")))

    def pictures(self, folder: Path) -> None:
        for path in (self._data / "coco128-val").glob("*/*"):
            shutil.copyfile(path, folder / path.name)

    def footage(self, folder: Path) -> None:
        """As differences from frame to frame: another lossy codec would alter what an incremental stream sees."""
        for path in (self._data / "video" / "rig").iterdir():
            frames = [_nv12(picture) for picture in islice(each_frame(path), FRAMES)]
            np.save(folder / f"{path.stem}.npy", np.diff(frames, axis=0, prepend=np.uint8(0)))
