"""A frame that is the one before costs nothing, whatever the graph."""

import numpy as np
import pytest
from reference.image_graph import ImageGraph
from reference.scenes import repainted, texture

from bench.tools.raw_video import bgr_source


@pytest.mark.parametrize("tolerance, lifetime", [(0, 4), (0.06, 4), (0.06, 16)])
@pytest.mark.parametrize("seed", range(6))
def test_an_unchanged_frame_costs_no_work_once_nothing_is_left_to_refresh(watch, tmp_path, seed, tolerance, lifetime):
    g, rng = ImageGraph(seed, local=seed % 2 == 0), np.random.default_rng(seed)
    first = texture(rng, g.size)
    source = bgr_source(tmp_path / "frames", [first] + [repainted(rng, first, 10)] * 2 * lifetime)
    options = "--layout", "raw", f"--incremental={tolerance}", "--lifetime", lifetime
    (lines,) = watch(g.save(tmp_path / "model.onnx"), [source], *options)
    assert [line["work"] for line in lines[1 + lifetime :]] == [0] * lifetime
