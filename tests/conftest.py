"""Fixtures that every Python test shares."""

import os
import re
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

from bench.tools import plugin

ROOT = Path(__file__).resolve().parent.parent

# No test of the native back end may pass by falling back on ONNX Runtime, which must also keep off the network.
os.environ |= {"ABREAST_ONNXRUNTIME": "", "ORT_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="session")
def binary():
    """The command under test: $ABREAST, or the release build."""
    return Path(os.environ.get("ABREAST", ROOT / "build" / "abreast")).resolve()


@pytest.fixture(scope="session")
def abreast(binary):
    """Runs the command, checks its exit status, and returns the finished process with its output as text."""

    def run(*args, status=0, env=None, timeout=300):
        done = subprocess.run(
            [binary, *map(str, args)], capture_output=True, text=True, timeout=timeout, env=os.environ | (env or {})
        )
        assert done.returncode == status, f"exit status {done.returncode}\n{done.stderr}"
        return done

    return run


@pytest.fixture(scope="session")
def plugin_env(binary):
    """A stock program loads a sanitized plugin only with the sanitizer's library first, and has leaks of its own."""
    sanitizer = re.search(r"/\S*libasan\S*", subprocess.check_output(["ldd", binary], text=True))
    preload = {"LD_PRELOAD": sanitizer[0], "ASAN_OPTIONS": "detect_leaks=0:exitcode=99"} if sanitizer else {}
    return plugin.environment(binary) | preload | {"G_DEBUG": "fatal-criticals"}


@pytest.fixture
def cuda(binary, tmp_path):
    """The environment that puts the doubles of cuda/ in place of NVIDIA's libraries, with a cache of its own."""
    doubles = binary.parent / "tests" / "cuda" / "doubles"
    return {"LD_LIBRARY_PATH": f"{doubles / 'driver'}:{doubles / 'nvrtc'}", "ABREAST_CACHE": str(tmp_path / "kernels")}


@pytest.fixture(scope="session")
def nvidia():
    """The folder of NVIDIA's own headers and NVRTC, from their packages."""
    return metadata.distribution("nvidia-cuda-runtime-cu12").locate_file("nvidia")


@pytest.fixture(scope="session")
def case_files():
    """Small inputs with known right answers: see cases/README.md."""
    return ROOT / "tests" / "cases"


@pytest.fixture(scope="session")
def data():
    """The real models and footage, which cannot be in the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"NEEDS THE SHARED DATA: {folder} is absent")
    return folder
