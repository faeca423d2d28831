"""Incremental inference on any graph. ABREAST_SEEDS sets how many graphs are tried."""

import os

import numpy as np
import pytest
from reference.devices import on
from reference.exactness import assert_exact, assert_same_bits, onnx_runtime_on_each
from reference.image_graph import ImageGraph
from reference.scenes import EXACTLY, region, repainted, texture

from bench.tools.raw_video import bgr_source

GRAPHS = int(os.environ.get("ABREAST_SEEDS", 20))
ONE_PIXEL = 1  # The frame in which no more than that changes.
# Of an output's RMS. Each of a dozen layers may be off by the tolerance, and a region left stale is off by about 1.
LARGEST_ERROR = 0.15


def changing_scene(size, seed):
    rng = np.random.default_rng(seed)

    def faintly(picture):
        picture = picture.copy()
        picture[region(rng, size, 20)] ^= 1
        return picture

    def wholly(picture):
        return texture(rng, size)

    def in_regions(largest, count):
        return lambda picture: repainted(rng, picture, largest, count)

    changes = [in_regions(1, 1), np.copy, in_regions(6, 1), in_regions(3, 4), faintly, in_regions(30, 1)]
    # While everything keeps changing, a stream stops holding its state, and must take it up again afterwards.
    changes += [wholly, in_regions(1, 2), *[wholly] * 4, in_regions(4, 1), in_regions(10, 2)]
    pictures = [texture(rng, size)]
    for change in changes:
        pictures.append(change(pictures[-1]))
    return pictures


def rms(array):
    return np.sqrt(np.mean(np.square(array, dtype=np.float64)))


@pytest.fixture(params=range(GRAPHS))
def case(request, watch_raw, tmp_path):
    """A graph, ONNX Runtime's outputs for each frame of a scene, and a function that runs the command on it."""
    seed = request.param
    g = ImageGraph(seed, local=seed % 2 == 0)
    model, pictures = g.save(tmp_path / "model.onnx"), changing_scene(g.size, seed)
    source, env = bgr_source(tmp_path / "frames", pictures), {"ABREAST_ISA": "portable16"} if seed % 5 == 4 else {}
    wanted = onnx_runtime_on_each(model, [{"images": g.tensor_of(picture)} for picture in pictures])
    return g, wanted, lambda *options: watch_raw(model, [source], *options, env=env)[0]


@on("default", "cuda")
@pytest.mark.sampled(4, on="cuda")
def test_tolerance_0_gives_the_bits_of_a_dense_run(case):
    g, wanted, run = case
    lines = run(*EXACTLY, "--threads", 3)
    assert_same_bits(lines, run())
    for line, want in zip(lines, wanted, strict=True):
        assert_exact(line["outputs"], want)
    if g.local:
        assert lines[ONE_PIXEL]["work"] < 1


@on("default", "cuda")
@pytest.mark.sampled(3, on="cuda")
def test_the_default_tolerance_stays_close_and_gives_the_same_bits_on_any_threads(case):
    _, wanted, run = case
    alone, shared = (run("--incremental", "--lifetime", 16, "--threads", threads) for threads in (1, 3))
    assert_same_bits(shared, alone)
    assert [line["work"] for line in shared] == [line["work"] for line in alone]
    for line, want in zip(alone, wanted, strict=True):
        for name, array in want.items():
            assert rms(line["outputs"][name] - array) <= LARGEST_ERROR * rms(array), f"frame {line['frame']}, {name}"
