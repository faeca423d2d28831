"""Config and label files as people write them, and those that Abreast must refuse."""

import configparser
import shutil

import cv2
import pytest
from pipeline.nvinfer import rendering
from pipeline.nvinfer.rendering import save_config

from bench.tools.onnx_builder import Builder
from cli import kit

SPELLINGS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "spaces": lambda text: " " + text.replace("=", " = ").replace(";", " ; ").replace("\n", "  \n "),
    "comments": lambda text: "# größe\n" + text.replace("\n", " # topk=1\n"),
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("suffix", [".txt", ".yml"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_means_the_same(abreast, crowd, detector_keys, photo, tmp_path, suffix, spelling):
    picture, path = photo()
    folder = tmp_path / "my configs"
    folder.mkdir()
    shutil.copy(crowd, tmp_path / "a#1.onnx")
    spell = SPELLINGS["plain" if spelling == "comments" else spelling]
    (folder / "names.txt").write_bytes(spell("red\ntraffic light\ngrün\n").encode())
    keys = detector_keys | {"onnx-file": "../a#1.onnx", "labelfile-path": "names.txt", "offsets": "3;2;1"}
    groups = {"property": keys, "class-attrs-all": {"topk": 3}, "class-attrs-1": {"topk": 5}}
    config = save_config(folder / f"config{suffix}", groups)
    config.write_bytes(SPELLINGS[spelling](config.read_text()).encode())
    done = abreast("run", "--config", config, path)
    (line,) = kit.lines(done)
    rendering.assert_same(line["objects"], rendering.detect(crowd, "v8", picture, groups))
    assert {item["class"]: item["label"] for item in line["objects"]} == {0: "red", 1: "traffic light", 2: "grün"}
    assert "abreast:" not in done.stderr


def test_a_detectors_names_may_share_a_line(configured, detector_keys, photo, tmp_path):
    (tmp_path / "names.txt").write_text("a;b;c\n")
    (line,) = kit.lines(configured([{"property": detector_keys | {"labelfile-path": "names.txt"}}], photo()[1]))
    assert {item["class"]: item["label"] for item in line["objects"]} == dict(enumerate("abc"))


def test_what_is_ignored_is_said_in_a_line(configured, detector_keys, photo):
    extra = {"model-engine-file": "a.engine", "enable-dla": 1, "network-mode": 1, "net-scale": 2}
    done = configured([{"property": detector_keys | extra}], photo()[1])
    unknown, ignored = (line for line in done.stderr.splitlines() if line.startswith("abreast:"))
    assert unknown.endswith("unknown keys: net-scale")
    assert ignored.endswith("TensorRT needs: model-engine-file, enable-dla, network-mode=1")


def test_nvinfers_keys_that_change_no_result_are_known(configured, detector_keys, photo):
    names = "auto-inc-mem max-gpu-mem-per disable-output-host-copy warmup-engine dump-input-tensor enable-dbscan"
    done = configured([{"property": detector_keys | dict.fromkeys(names.split(), 1)}], photo()[1])
    assert kit.lines(done)[0]["objects"] and "unknown" not in done.stderr


def test_the_command_line_overrides_the_file(configured, crowd, detector_keys, photo, tmp_path):
    picture, path = photo()
    (tmp_path / "names.txt").write_text("a\nb\nc\n")
    keys = detector_keys | {"onnx-file": "absent.onnx", "labelfile-path": "absent.txt"}
    options = ["--conf", 0.55, "--iou", 0.1, "--labels", tmp_path / "names.txt"]
    (line,) = kit.lines(configured([{"property": keys, "class-attrs-1": {"threshold": 0.9}}], crowd, path, *options))
    groups = {"property": keys, "class-attrs-all": {"pre-cluster-threshold": 0.55, "nms-iou-threshold": 0.1}}
    rendering.assert_same(line["objects"], rendering.detect(crowd, "v8", picture, groups))
    assert line["objects"][0]["label"] == "a"


def test_output_tensor_meta_adds_the_tensors(configured, detector_keys, photo):
    (line,) = kit.lines(configured([{"property": detector_keys | {"output-tensor-meta": "true"}}], photo()[1]))
    assert line["objects"] and line["outputs"][0]["shape"] == [1, 7, 84]


@pytest.mark.parametrize(
    "key, value",
    [
        ("mean-file", "mean.ppm"),
        ("cluster-mode", 1),
        ("overwrite-input-tensor", 1),
        ("scaling-filter", 4),
        ("network-type", 3),
        ("output-instance-mask", 1),
        ("input-tensor-from-meta", 1),
        ("parse-bbox-func-name", "NvDsInferParseYoloSeg"),
        ("num-detected-classes", 0),
        ("gie-unique-id", 0),
        ("interval", "1.5"),
        ("net-scale-factor", "0,0039"),
        ("maintain-aspect-ratio", "yes"),
        ("offsets", "1;2"),
        ("offsets", "1,2,3"),
        ("infer-dims", "3;640;640"),
        ("infer-dims", "64"),
        ("model-color-format", 2),
    ],
)
def test_a_key_that_cannot_be_honoured_is_named(configured, detector_keys, photo, key, value):
    message = kit.complaint(configured([{"property": detector_keys | {key: value}}], photo()[1], status=1))
    assert key in message and "config0.txt" in message


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("a.txt", b"", "no [property]"),
        ("a.txt", b"[property]\nnonsense\n", "nonsense"),
        ("a.txt", "[property]\n".encode("utf-16"), "UTF-8"),
        ("a.txt", b"[property]\nnum-detected-classes=2\n[class-attrs-2]\n", "class-attrs-2"),
        ("a.txt", b"[property]\nnum-detected-classes=2\n[class-attrs-1]\nnms-iou-threshold=2", "nms-iou-threshold"),
        ("a.txt", b"[property]\nprocess-mode=2\nnetwork-type=1\n", "onnx-file"),
        ("a.txt", b"[property]\nnum-detected-classes=2\nenable-dbscan=1", "enable-dbscan"),
        ("a.txt", b"[property]\nnet-scale-facter=1", "'net-scale-facter': the nearest is net-scale-factor"),
        ("a.txt", b"[property]\nMaintain_Aspect_Ratio=1", "the nearest is maintain-aspect-ratio"),
        ("a.txt", b"[property]\nuff-input-dim=3;8;8", "the nearest is uff-input-dims"),
        ("a.txt", b"[property]\ntopk=1", "topk belongs in [class-attrs-all]"),
        ("a.txt", b"[property]\nnum-detected-classes=2\n[class-attrs-1]\ntpok=1", "the nearest is topk"),
        ("a.txt", b"[property]\nnum-detected-classes=2\n[class-attrs-1]\ninterval=1", "belongs in [property]"),
        ("a.txt", b"[property]\nnum-detected-classes=2\n[class-attrs-al]", "[class-attrs-all]"),
        ("a.txt", b"[Propery]\n", "the nearest is [property]"),
        ("a.txt", b"[property]\n[class-attr-12]\n", "the nearest is [class-attrs-12]"),
        ("a.txt", b"[property]\n[every-class]\ntopk=1", "the nearest is [class-attrs-all]"),
        ("a.yml", b"property:\n  ofsets: 1;2;3\n", "the nearest is offsets"),
        ("a.yml", b"", "property:"),
        ("a.yml", b"property:\n  offsets: [1, 2, 3]\n", "line 2"),
        ("a.yml", b"property:\n  interval: 1\n gpu-id: 0\n", "line 3"),
        ("a.yml", b"interval: 1\n", "line 1"),
    ],
)
def test_a_broken_file_is_explained(abreast, tmp_path, name, text, cause):
    (tmp_path / name).write_bytes(text)
    assert cause in kit.complaint(abreast("run", "--config", tmp_path / name, "photo.png", status=1))


def test_wrong_usage_is_explained(configured, detector_keys, photo, tmp_path):
    groups = {"property": detector_keys}
    assert "second --config" in kit.complaint(configured([groups, groups], photo()[1], status=2))
    assert "SOURCE is missing" in kit.complaint(configured([groups], status=2))
    assert "onnx-file" in kit.complaint(configured([{"property": {"network-type": 1}}], photo()[1], status=2))
    missing = {"property": detector_keys | {"labelfile-path": "absent.txt"}}
    assert "absent.txt" in kit.complaint(configured([missing], photo()[1], status=1))
    (tmp_path / "absent.txt").write_text("\n")
    assert "no names" in kit.complaint(configured([missing], photo()[1], status=1))


YOLOS = {"yoloV5": ("yolov5n", "v5"), "yoloV8": ("yolov8n", "v8"), "yolox": ("yolox_nano", "x")}
# What a model of the right shape gives: None if the file runs, or else a word of the refusal.
NVIDIAS = {
    "dstest2_pgie_config.txt": "parse-bbox-func-name",
    "pgie_trafficcamnet_config.yml": "parse-bbox-func-name",
    "sgie_lpr_us_config.yml": "parse-classifier-func-name=NvDsInferParseCustomNVPlate",
    "dstest2_sgie1_config.txt": None,
    "config_infer_secondary_vehicletypenet.txt": None,
}


@pytest.mark.parametrize("name", YOLOS)
def test_deepstream_yolos_files_run_real_models(abreast, data, tmp_path, name):
    config = data / "configs" / "nvinfer" / "marcoslucianops" / f"config_infer_primary_{name}.txt"
    model, family = data / "models" / f"{YOLOS[name][0]}.onnx", YOLOS[name][1]
    parser = configparser.ConfigParser()
    parser.read(config)
    groups = {
        group: {k: float(v) if "." in v else int(v) for k, v in parser[group].items() if v[0].isdigit()}
        for group in parser.sections()
    }
    images = sorted((data / "coco128-val" / "images").iterdir())[:3]
    pictures = [cv2.imread(str(image)) for image in images]
    lines = kit.lines(abreast("run", "--config", config, model, *images))
    names = (config.parent / "labels.txt").read_text().splitlines()
    for line in lines:
        rendering.assert_same(line["objects"], rendering.detect(model, family, pictures[line["camera"]], groups))
        assert all(item["label"] == names[item["class"]] for item in line["objects"])
    assert sum(len(line["objects"]) for line in lines) >= 3


def save_stand_in(path, classifies):
    """With the input and the outputs of NVIDIA's sample classifiers, or of its detector."""
    g = Builder()
    x = g.input("images", (1, 3, 224, 224) if classifies else (1, 3, 544, 960))
    if classifies:
        g.output(g.node("Softmax", g.node("Flatten", g.node("GlobalAveragePool", x))))
    else:
        cells = g.node("MaxPool", x, kernel_shape=[16, 16], strides=[16, 16])
        g.output(g.node("Sigmoid", cells))
        g.output(g.node("Concat", *[cells] * 4, axis=1))
    path.parent.mkdir(parents=True, exist_ok=True)
    g.save(path)


@pytest.mark.parametrize("name", NVIDIAS)
def test_nvidias_files_run_or_name_their_reason(abreast, data, crowd, tmp_path, name):
    (original,) = (data / "configs" / "nvinfer").rglob(name)
    folder = tmp_path / "a" / "b" / "c" / "d"
    folder.mkdir(parents=True)
    shutil.copy(original, folder)
    words = [line.replace(":", "=", 1).split("=") for line in original.read_text().splitlines()]
    paths = {
        key.strip(): (folder / rest[0].strip()).resolve() for key, *rest in words if key.endswith(("-file", "-path"))
    }
    secondary = "pgie" not in name
    save_stand_in(paths["onnx-file"], secondary)
    names = "vehiclemakenet" if "sgie1" in name else "vehicletypenet" if secondary else "trafficnet"
    names = data / "configs" / "nvinfer" / "nvidia-tao" / f"labels_{names}.txt"
    shutil.copy(names, paths["labelfile-path"])
    picture = kit.save_image(tmp_path / "red.png", cv2.resize(kit.red_cell(5), (640, 640)))
    arguments = ["run", "--config", folder / name, *[crowd] * secondary, picture]
    done = abreast(*arguments, status=1 if NVIDIAS[name] else 0)
    if NVIDIAS[name]:
        assert NVIDIAS[name] in done.stderr.splitlines()[-1]
    else:
        labels = {a["label"] for item in kit.lines(done)[0]["objects"] for a in item.get("attributes", [])}
        assert labels and labels <= set(names.read_text().split(";")[:3])


def test_no_sample_is_left_out(data):
    samples = {path.name for path in (data / "configs" / "nvinfer").rglob("*config*")}
    assert samples == set(NVIDIAS) | {f"config_infer_primary_{name}.txt" for name in YOLOS}
