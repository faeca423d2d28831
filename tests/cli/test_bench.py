"""`abreast bench`."""

import json

import pytest
from onnx import TensorProto

from cli import kit


def bench(abreast, *args):
    return json.loads(abreast("bench", *args, "--json").stdout)


def test_json_has_a_result_for_each_batch(abreast, tmp_path):
    model = kit.save_identity(tmp_path / "m.onnx", ["batch", 3, "height", "width"])
    report = bench(abreast, model, "--batch", "1,4", "--size", "32x96", "--runs", 7, "--threads", 3)
    assert report["threads"] == 3
    assert report["load_ms"] > 0
    assert [(r["batch"], r["input"], r["requests"], r["runs"]) for r in report["results"]] == [
        (1, "1x3x32x96", 1, 7),
        (4, "4x3x32x96", 1, 7),
    ]
    for result in report["results"]:
        assert 0 < result["min_ms"] <= result["median_ms"] <= result["p99_ms"]
        assert result["per_image_ms"] == pytest.approx(result["median_ms"] / result["batch"], abs=0.001)


def test_a_fixed_batch_runs_as_several_requests_and_says_so(abreast, detector):
    (result,) = bench(abreast, detector, "--batch", 30, "--runs", 3)["results"]
    assert (result["requests"], result["input"]) == (30, "1x3x64x64")
    operations = 30 * 2 * 3 * 3 * 64 * 64
    assert result["gflops"] == pytest.approx(operations / result["median_ms"] / 1e6, rel=0.02, abs=0.001)
    assert "in 3 requests" in abreast("bench", detector, "--batch", 3, "--runs", 3).stdout


def test_a_batch_must_be_a_multiple_of_the_fixed_one(abreast, tmp_path):
    model = kit.save_identity(tmp_path / "m.onnx", [2, 8])
    assert bench(abreast, model, "--runs", 1)["results"][0]["batch"] == 2
    assert "multiple" in kit.complaint(abreast("bench", model, "--batch", 3, status=2))


def test_a_free_length_needs_a_size(abreast, tmp_path):
    model = kit.save_identity(tmp_path / "m.onnx", ["batch", "tokens"], element=TensorProto.INT64)
    assert "--size" in kit.complaint(abreast("bench", model, status=2))
    (result,) = bench(abreast, model, "--size", 128)["results"]
    assert result["input"] == "1x128"
    assert result["runs"] >= 5


def test_layers_lists_every_step_with_its_share(abreast, detector):
    layers = bench(abreast, detector, "--layers", "--runs", 3)["results"][0]["layers"]
    assert sum(layer["share"] for layer in layers) == pytest.approx(1, abs=0.001)
    assert [layer["name"] for layer in layers if layer["gflops"] > 0] == ["average"]
    assert "average" in abreast("bench", detector, "--layers", "--runs", 3).stdout
