"""A picture is the same in every format, and in every front."""

import struct

import numpy as np
import PIL.Image
import pytest
from media import card
from server.model_kit import Client, put
from tritonclient.utils import InferenceServerException

from bench.tools import binding
from cli import kit

CASES = (
    "plain.png plain.jpg exif-6.png exif-6.tif exif-6.jpg tiled.tif gap.bmp big.tif lossless.webp cmyk.jpg padded.jpg"
)
FORMATS = {"jpg": {"quality": 100, "subsampling": 0}, "png": {}, "tif": {}, "webp": {"lossless": True}}
# How the upright picture is stored under each orientation, by the table of TIFF 6.0.
STORED = {
    2: lambda it: it[:, ::-1],
    3: lambda it: it[::-1, ::-1],
    4: lambda it: it[::-1],
    5: lambda it: it.swapaxes(0, 1),
    6: lambda it: it.swapaxes(0, 1)[::-1],
    7: lambda it: it.swapaxes(0, 1)[::-1, ::-1],
    8: lambda it: it.swapaxes(0, 1)[:, ::-1],
}


@pytest.fixture(scope="module")
def pictures(case_files, tmp_path_factory):
    folder, upright = tmp_path_factory.mktemp("cards"), PIL.Image.open(case_files / "pictures/plain.png").convert("RGB")
    for orientation, store in STORED.items():
        exif = PIL.Image.Exif()
        exif[0x112] = orientation
        for suffix, options in FORMATS.items():
            stored = PIL.Image.fromarray(store(np.asarray(upright)))
            stored.save(folder / f"{orientation}.{suffix}", exif=exif, **options)
    upright.convert("CMYK").save(folder / "cmyk.tif", compression="tiff_lzw")
    upright.quantize().save(folder / "palette.png", transparency=0)
    upright.save(folder / "animated.webp", save_all=True, append_images=[upright.rotate(180)], lossless=True)
    upright.save(folder / "plain.ppm")
    (folder / "no-end-marker.jpg").write_bytes((case_files / "pictures/plain.jpg").read_bytes()[:-2])
    bmp = (case_files / "pictures/gap.bmp").read_bytes()
    (folder / "no-size.bmp").write_bytes(bmp[:2] + bytes(4) + bmp[6:])
    return [case_files / "pictures" / name for name in CASES.split()] + sorted(folder.iterdir())


@pytest.fixture(scope="module")
def broken(case_files, tmp_path_factory):
    """A JPEG's padding draws a harmless warning, which must not hide a worse one."""
    folder, padded = tmp_path_factory.mktemp("broken"), (case_files / "pictures/padded.jpg").read_bytes()
    last_restart = max(padded.rfind(bytes([0xFF, 0xD0 + number])) for number in range(8))
    (folder / "padded-and-cut.jpg").write_bytes(padded[:last_restart])
    (folder / "padded-and-short.jpg").write_bytes(padded[:last_restart] + b"\xff\xd9")
    (folder / "cut.webp").write_bytes((case_files / "pictures/lossless.webp").read_bytes()[:-20])
    runs = struct.pack("<2sI4xIIiiHHI12xI8x", b"BM", 90, 58, 40, 8, 8, 1, 8, 1, 1) + b"\x08\0\0\0" * 4
    (folder / "cut-runs.bmp").write_bytes(runs)
    PIL.Image.new("RGB", (8, 8)).save(folder / "unlisted.jpg", "GIF")
    return [case_files / "pictures/cut.jpg", *sorted(folder.iterdir())]


def as_line(labels, boxes, scores):
    rows = zip(labels, boxes.tolist(), scores.tolist(), strict=True)
    return {"objects": [{"label": label, "box": box, "score": score} for label, box, score in rows]}


def test_the_command_sees_the_card(probe, pictures):
    lines = probe(*pictures)
    assert len(lines) == len(pictures)
    for line in lines:
        card.check(line)


def test_the_command_names_each_broken_picture(abreast, case_files, broken):
    done = abreast("run", case_files / "probe.onnx", *broken, status=1)
    assert kit.lines(done) == [] and all(f"{path}: " in done.stderr for path in broken)


def test_the_server_sees_the_card(serve, case_files, pictures, broken, tmp_path):
    client = Client(serve(put(tmp_path, "probe", (case_files / "probe.onnx").read_bytes())))
    for path in broken:
        with pytest.raises(InferenceServerException, match="INVALID_ARGUMENT.*cannot decode"):
            client.run("probe", np.fromfile(path, "u1"), "abreast.jpeg")
    for path in pictures:
        answer = client.run("probe", np.fromfile(path, "u1"), "abreast.jpeg").as_numpy
        card.check(as_line(map(bytes.decode, answer("labels")), answer("boxes"), answer("scores")))


@pytest.mark.slow
def test_python_sees_the_card(binary, case_files, pictures, broken):
    abreast = binding.package(binary)
    detector = abreast.Detector(case_files / "probe.onnx")
    for path in broken:
        with pytest.raises(abreast.FileError, match=path.name):
            detector(path)
    for found in map(detector, [*pictures, pictures[2].read_bytes()]):
        card.check(as_line(found.labels, found.boxes, found.scores))


def test_grey_of_16_bits_keeps_its_levels(abreast, tmp_path):
    levels = np.random.default_rng(0).integers(0, 256, (16, 20), dtype="u2")
    (tmp_path / "deep.pgm").write_bytes(b"P5 20 16 65535\n" + (levels * 257).astype(">u2").tobytes())
    # One tile of 32 by 16, which passes the picture's edge.
    tile = np.pad(levels * 257, [(0, 0), (0, 12)]).astype("<u2").tobytes()
    tags = {256: 20, 257: 16, 258: 16, 262: 1, 322: 32, 323: 16, 324: 8, 325: len(tile)}
    folder = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", tag, 4, 1, it) for tag, it in tags.items())
    (tmp_path / "deep.tif").write_bytes(b"II*\0" + struct.pack("<I", 8 + len(tile)) + tile + folder + bytes(4))
    model = kit.save_identity(tmp_path / "identity.onnx", [1, 3, 16, 20])
    for name in "deep.pgm", "deep.tif":
        (line,) = kit.lines(abreast("run", model, tmp_path / name, "--layout", "raw"))
        assert np.reshape(line["outputs"][0]["data"], (3, 16, 20))[1] * 255 == pytest.approx(levels, abs=1.01)
