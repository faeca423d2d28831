"""The package as it lies in the build folder."""

import os
import subprocess
import sys

import pytest

from bench.tools import binding
from cli import kit
from server import model_kit


@pytest.fixture(scope="session")
def abr(binary):
    return binding.package(binary)


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    return kit.save_detector(tmp_path_factory.mktemp("model") / "colours.onnx", kit.NAMES)


@pytest.fixture(scope="session")
def toiler(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "toiler.onnx"
    path.write_bytes(model_kit.toiler())
    return path


@pytest.fixture
def script(binary):
    """Runs a program in a Python of its own, and returns what it prints."""

    def run(text, *arguments, **env):
        env = os.environ | {"PYTHONPATH": str(binary.parent / "python")} | env
        done = subprocess.run(
            [sys.executable, "-c", text, *arguments], capture_output=True, text=True, env=env, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
