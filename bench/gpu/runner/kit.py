"""The unpacked kit, and its programs."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

TIMED = {"yolov5n": "yolov5", "yolo11n": "yolov8"}  # With their heads.
DETECTORS = (*TIMED, "yolox_nano")
FREE_BATCH = {"yolov5n": "yolov5n_fp16", "yolo11n": "yolo11n_dynamic"}


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Mode:
    """How the library is to run."""

    device: str = "cuda"
    precision: str = "fp16"
    environment: Mapping[str, str] = field(default_factory=dict)
    under: Sequence[str] = ()  # A command that runs the probe.

    @property
    def name(self) -> str:
        tiles = self.environment.get("ABREAST_CUDA_TILES")
        return f"{self.precision} with {tiles} tiles" if tiles else self.precision

    def setting(self, **variables: str) -> "Mode":
        return replace(self, environment={**self.environment, **variables})


CPU, FP16, FP32 = Mode("cpu", "fp32"), Mode(), Mode(precision="fp32")
# Unasked, a large device gives a small case only the narrow tiles, and never the Turing's shorter product.
WIDE_FP16, WIDE_FP32 = (mode.setting(ABREAST_CUDA_TILES="wide") for mode in (FP16, FP32))
SM75 = FP16.setting(ABREAST_CUDA_TILES="wide-sm75")


def _failure(stderr: bytes, ending: str) -> Failure:
    return Failure(f"{stderr.decode(errors='replace').strip()[-3000:]} ({ending})")


class Kit:
    def __init__(self, archives: Path, scratch: Path, timeout_s: float) -> None:
        self._archives, self.scratch, self._timeout_s = archives, scratch, timeout_s
        # PyTorch's own NVRTC serves where the toolkit is absent.
        nvrtc = [found.parent for folder in sys.path for found in Path(folder).glob("nvidia/*/lib/libnvrtc.so.*")]
        folders = [self.part("programs"), os.environ.get("LD_LIBRARY_PATH"), *nvrtc]
        self._environment = {"LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders if folder)}

    def run(self, command: Sequence[object], environment: Mapping[str, str], given: bytes = b"") -> bytes:
        words, env = [str(word) for word in command], {**os.environ, **environment}
        try:
            done = subprocess.run(words, input=given, capture_output=True, env=env, timeout=self._timeout_s)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Failure(str(error)) from error
        if done.returncode:
            raise _failure(done.stderr, f"exit status {done.returncode}")
        return done.stdout

    def lines(self, command: Sequence[object]) -> Iterator[bytes]:
        """What it prints, as that comes."""
        with (
            tempfile.TemporaryFile() as stderr,
            subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=stderr) as process,
        ):
            timer = threading.Timer(self._timeout_s, process.kill)
            timer.start()
            try:
                yield from process.stdout or ()
                if status := process.wait():
                    stderr.seek(0)
                    raise _failure(stderr.read(), f"exit status {status}, with {self._timeout_s:g} s allowed")
            finally:
                timer.cancel()
                process.kill()

    def part(self, name: str) -> Path:
        if not (self.scratch / name).exists():
            archive = self._archives / f"{name}.tar.xz"
            if not archive.exists():
                raise Failure(f"{archive} is absent: bench/gpu/pack makes it")
            self.run([sys.executable, "-m", "tarfile", "--extract", archive, self.scratch], {})
        return self.scratch / name

    def model(self, name: str) -> Path:
        return self.part("models") / f"{name}.onnx"

    def program(self, name: str, *arguments: object, under: Sequence[str] = ()) -> bytes:
        return self.run([*under, self.part("programs") / name, *arguments], self._environment)

    def device(self, upload_bytes: int = 1) -> dict[str, Any]:
        return dict(json.loads(self.program("abreast-probe", "device", upload_bytes)))

    def probe(self, action: str, model: Path, mode: Mode, *arguments: object, given: bytes = b"") -> bytes:
        command = [self.part("programs") / "abreast-probe", action, model, mode.device, mode.precision, *arguments]
        return self.run([*mode.under, *command], {**self._environment, **mode.environment}, given)
