"""Includes point down the layers of docs/architecture.md."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
ENGINE = ["src/engine", "src/vision", "src/backend", "src/onnx", "src/graph", "src/kernels", "src/base"]
UPPER = ["src/media", "src/report", "src/pipeline", "src/util"]
# What each may include, beside itself and the public headers.
BELOW = {layer: layers[place + 1 :] for layers in (ENGINE, UPPER) for place, layer in enumerate(layers)} | {
    "cli": ["server", *UPPER],
    "gst": UPPER,
    "server": UPPER,
    "python": UPPER,
    "examples": [],
    "include": [],
}


def layer_of(path):
    return next((layer for layer in BELOW if path.is_relative_to(ROOT / layer)), None)


def upward_includes(path, text):
    allowed = {layer_of(path), "include", *BELOW[layer_of(path)]}
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        places = ((folder / name).resolve() for folder in (path.parent, ROOT / "src", ROOT, ROOT / "include"))
        if (found := next(filter(Path.is_file, places), None)) and layer_of(found) not in allowed:
            yield f"{path.relative_to(ROOT)} includes {name}"


@pytest.mark.parametrize("layer", BELOW)
def test_includes_point_down(layer):
    files = list((ROOT / layer).rglob("*.[ch]"))
    assert files and [line for path in files for line in upward_includes(path, path.read_text())] == []


def test_every_folder_of_the_library_is_a_layer():
    assert {f"src/{path.name}" for path in (ROOT / "src").iterdir() if path.is_dir()} == {*ENGINE, *UPPER}


@pytest.mark.parametrize(
    "file, name",
    [
        ("src/graph/a.c", "engine/model.h"),
        ("cli/a.c", "base/pool.h"),
        ("gst/a.c", "../cli/options.h"),
        ("src/media/a.c", "server/common/log.h"),
        ("src/pipeline/a.c", "engine/model.h"),
    ],
)
def test_an_upward_include_is_found(file, name):
    assert list(upward_includes(ROOT / file, f'#include "{name}"\n')) == [f"{file} includes {name}"]
