"""Downloads facebook/detr-resnet-50 and writes it as ONNX, without PyTorch.

python -m scripts.detr_to_onnx OUTPUT.onnx [--size HxW]
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

from bench.tools.onnx_builder import Builder, Operand

REPOSITORY = "facebook/detr-resnet-50"
BACKBONE = "model.backbone.conv_encoder.model"
STAGE_BLOCKS = (3, 4, 6, 3)
STRIDE = 32
WIDTH = 256
HEADS = 8
LAYERS = 6
QUERIES = 100


def sine_positions(rows: int, columns: int) -> NDArray[np.float32]:
    """A vector for each cell of the feature map: waves of its row, then of its column."""
    periods = 10000 ** np.linspace(0, 1, WIDTH // 4, endpoint=False)
    places = (np.indices((rows, columns)).reshape(2, -1).T + 1) / (rows, columns)
    angles = 2 * np.pi * places[:, :, None] / periods
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(1, -1, WIDTH).astype(np.float32)


class Detr(Builder):
    """`key` arguments are the checkpoint's module names."""

    def __init__(self, weights: dict[str, NDArray[Any]], height: int, width: int) -> None:
        super().__init__(opset=17)
        self.weights = weights
        features = self.backbone(self.input("pixel_values", [1, 3, height, width]))
        features = self.node("Conv", features, *self.parameters("model.input_projection"), kernel_shape=[1, 1])
        tokens = self.node("Transpose", self.node("Reshape", features, [1, WIDTH, -1]), perm=[0, 2, 1])
        positions = self.tensor(sine_positions(-(-height // STRIDE), -(-width // STRIDE)))
        self.heads(self.decoder(self.encoder(tokens, positions), positions))

    def parameters(self, key: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.weights[f"{key}.weight"], self.weights[f"{key}.bias"]

    def conv(self, x: str, key: str, norm_key: str, stride: int = 1) -> str:
        """A convolution with its batch normalisation folded in."""
        gain, shift = self.parameters(norm_key)
        gain = gain / np.sqrt(self.weights[f"{norm_key}.running_var"] + 1e-5)
        kernel = self.weights[f"{key}.weight"] * gain[:, None, None, None]
        bias = shift - self.weights[f"{norm_key}.running_mean"] * gain
        side = kernel.shape[-1]
        return self.node("Conv", x, kernel, bias, kernel_shape=[side] * 2, strides=[stride] * 2, pads=[side // 2] * 4)

    def bottleneck(self, x: str, key: str, stride: int) -> str:
        y = self.node("Relu", self.conv(x, f"{key}.conv1", f"{key}.bn1"))
        y = self.node("Relu", self.conv(y, f"{key}.conv2", f"{key}.bn2", stride))
        if f"{key}.downsample.0.weight" in self.weights:
            x = self.conv(x, f"{key}.downsample.0", f"{key}.downsample.1", stride)
        return self.node("Relu", self.node("Add", self.conv(y, f"{key}.conv3", f"{key}.bn3"), x))

    def backbone(self, x: str) -> str:
        x = self.node("Relu", self.conv(x, f"{BACKBONE}.conv1", f"{BACKBONE}.bn1", 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(STAGE_BLOCKS, 1):
            for block in range(blocks):
                x = self.bottleneck(x, f"{BACKBONE}.layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1)
        return x

    def linear(self, x: Operand, key: str, scale: float = 1.0, to_name: str = "") -> str:
        matrix, bias = self.parameters(key)
        return self.node("Add", self.node("MatMul", x, matrix.T * scale), bias * scale, to_name=to_name)

    def norm(self, x: str, key: str) -> str:
        return self.node("LayerNormalization", x, *self.parameters(key))

    def attend(self, x: str, x_positions: str, source: str, source_positions: str, key: str) -> str:
        """`x` after it has attended to `source`. Positions go into queries and keys, but not values."""

        def by_head(tokens: str, order: list[int]) -> str:
            return self.node("Transpose", self.node("Reshape", tokens, [1, -1, HEADS, WIDTH // HEADS]), perm=order)

        placed = self.node("Add", x, x_positions)
        placed_source = placed if source == x else self.node("Add", source, source_positions)
        queries = by_head(self.linear(placed, f"{key}.q_proj", (WIDTH // HEADS) ** -0.5), [0, 2, 1, 3])
        keys = by_head(self.linear(placed_source, f"{key}.k_proj"), [0, 2, 3, 1])
        values = by_head(self.linear(source, f"{key}.v_proj"), [0, 2, 1, 3])
        mixed = self.node("MatMul", self.node("Softmax", self.node("MatMul", queries, keys), axis=-1), values)
        merged = self.node("Reshape", self.node("Transpose", mixed, perm=[0, 2, 1, 3]), [1, -1, WIDTH])
        return self.norm(self.node("Add", x, self.linear(merged, f"{key}.out_proj")), f"{key}_layer_norm")

    def feed_forward(self, x: str, key: str) -> str:
        y = self.linear(self.node("Relu", self.linear(x, f"{key}.fc1")), f"{key}.fc2")
        return self.norm(self.node("Add", x, y), f"{key}.final_layer_norm")

    def encoder(self, x: str, positions: str) -> str:
        for key in (f"model.encoder.layers.{layer}" for layer in range(LAYERS)):
            x = self.feed_forward(self.attend(x, positions, x, positions, f"{key}.self_attn"), key)
        return x

    def decoder(self, memory: str, memory_positions: str) -> str:
        x = self.tensor(np.zeros((1, QUERIES, WIDTH), np.float32))
        positions = self.tensor(self.weights["model.query_position_embeddings.weight"][None])
        for key in (f"model.decoder.layers.{layer}" for layer in range(LAYERS)):
            x = self.attend(x, positions, x, positions, f"{key}.self_attn")
            x = self.feed_forward(self.attend(x, positions, memory, memory_positions, f"{key}.encoder_attn"), key)
        return self.norm(x, "model.decoder.layernorm")

    def heads(self, x: str) -> None:
        classes = len(self.weights["class_labels_classifier.bias"])
        self.output(self.linear(x, "class_labels_classifier", to_name="logits"), [1, QUERIES, classes])
        for layer in range(2):
            x = self.node("Relu", self.linear(x, f"bbox_predictor.layers.{layer}"))
        boxes = self.node("Sigmoid", self.linear(x, "bbox_predictor.layers.2"), to_name="pred_boxes")
        self.output(boxes, [1, QUERIES, 4])


def convert(path: Path, height: int = 384, width: int = 512) -> Path:
    labels = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())["id2label"]
    names = {index: labels[str(index)] for index in range(len(labels))}
    model = Detr(load_file(hf_hub_download(REPOSITORY, "model.safetensors")), height, width)
    # Renamed into place, so that an interrupted run leaves nothing that passes for a model.
    partial = model.save(path.with_name(f"{path.name}.partial"), names=repr(names), source=REPOSITORY)
    return partial.replace(path)


def size(text: str) -> tuple[int, int]:
    height, width = map(int, text.split("x"))
    if min(height, width) < STRIDE:
        raise ValueError(text)
    return height, width


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--size", type=size, default=(), metavar="HxW", help="of the input; default: 384x512")
    args = parser.parse_args()
    convert(args.output, *args.size)


if __name__ == "__main__":
    main()
