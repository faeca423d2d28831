"""A text encoder with seeded random weights, built as gte-multilingual-base is but narrower and shallower.

It has rotary positions, one product for queries, keys and values, a gated GELU, and 250,000 tokens.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto, helper

from bench.tools.onnx_builder import Builder

TOKENS = 250_000
POSITIONS = 8192
HEAD = 64
ROTARY_BASE = 160_000


class RotaryEncoder(Builder):
    """Its outputs are fp32 whatever `dtype` its weights and arithmetic have."""

    def __init__(self, dtype: DTypeLike = np.float32, width: int = 256, layers: int = 4) -> None:
        super().__init__()
        self.dtype, self.width, self.random = np.dtype(dtype), width, np.random.default_rng(5)
        ids, mask = (self.input(name, ["batch", "sequence"], np.int64) for name in ("input_ids", "attention_mask"))
        self.cosines, self.sines = self.rotations(ids)
        self.mask_bias = self.bias_of(mask)
        x = self.norm(self.node("Gather", self.weights(TOKENS, width), ids))
        for _ in range(layers):
            x = self.norm(self.node("Add", x, self.attend(x)))
            x = self.norm(self.node("Add", x, self.feed_forward(x)))
        tokens = self.node("Cast", x, to=TensorProto.FLOAT, to_name="token_embeddings")
        first = self.node("Gather", tokens, np.array(0), axis=1)
        length = self.node("Clip", self.node("ReduceL2", first, axes=[1]), 1e-12)
        self.output(tokens, ["batch", "sequence", width])
        self.output(self.node("Div", first, length, to_name="sentence_embedding"), ["batch", width])

    def number(self, value: float) -> NDArray[Any]:
        return np.array(value, self.dtype)

    def weights(self, *shape: int, scale: float = 1, mean: float = 0) -> NDArray[Any]:
        values = self.random.random(shape, np.float32)
        values *= scale
        values += mean - scale / 2
        return values.astype(self.dtype, copy=False)

    def rotations(self, ids: str) -> list[str]:
        """Cosines and sines for this length, as [1, sequence, 1, HEAD]."""
        length = self.node("Gather", self.node("Shape", ids), np.array(1))
        positions = self.node("Range", np.array(0), length, np.array(1))
        angles = np.tile(np.outer(np.arange(POSITIONS), ROTARY_BASE ** -(np.arange(0, HEAD, 2) / HEAD)), 2)
        tables = (wave(angles).astype(self.dtype) for wave in (np.cos, np.sin))
        return [self.node("Unsqueeze", self.node("Gather", table, positions), [0, 2]) for table in tables]

    def bias_of(self, mask: str) -> str:
        kept = self.node("Cast", self.node("Unsqueeze", mask, [1, 2]), to=helper.np_dtype_to_tensor_dtype(self.dtype))
        return self.node("Mul", self.node("Sub", self.number(1), kept), np.array(np.finfo(self.dtype.name).min))

    def norm(self, x: str) -> str:
        scale, bias = self.weights(self.width, scale=0.4, mean=1), self.weights(self.width, scale=0.2)
        return self.node("LayerNormalization", x, scale, bias, axis=-1, epsilon=1e-12)

    def project(self, x: str, inputs: int, outputs: int) -> str:
        return self.node("MatMul", x, self.weights(inputs, outputs, scale=math.sqrt(12 / inputs)))

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        return self.node("Add", self.weights(outputs, scale=0.2), self.project(x, inputs, outputs))

    def rotated(self, x: str) -> str:
        low, high = (self.node("Slice", x, [start], [start + HEAD // 2], [3]) for start in (0, HEAD // 2))
        turned = self.node("Concat", self.node("Neg", high), low, axis=-1)
        return self.node("Add", self.node("Mul", x, self.cosines), self.node("Mul", turned, self.sines))

    def attend(self, x: str) -> str:
        leading = self.node("Slice", self.node("Shape", x), [0], [2])
        by_head, whole = (self.node("Concat", leading, last, axis=0) for last in ([-1, HEAD], [self.width]))
        parts = self.multiple("Split", 3, self.linear(x, self.width, 3 * self.width), [self.width] * 3, axis=-1)
        query, key, value = (self.node("Reshape", part, by_head) for part in parts)
        query = self.node("Transpose", self.rotated(query), perm=[0, 2, 1, 3])
        key = self.node("Transpose", self.rotated(key), perm=[0, 2, 3, 1])
        scores = self.node("Div", self.node("MatMul", query, key), self.number(math.sqrt(HEAD)))
        shares = self.node("Softmax", self.node("Add", scores, self.mask_bias), axis=-1)
        mixed = self.node("MatMul", shares, self.node("Transpose", value, perm=[0, 2, 1, 3]))
        merged = self.node("Reshape", self.node("Transpose", mixed, perm=[0, 2, 1, 3]), whole)
        return self.linear(merged, self.width, self.width)

    def feed_forward(self, x: str) -> str:
        inner = 4 * self.width
        up, gate = self.multiple("Split", 2, self.project(x, self.width, 2 * inner), [inner] * 2, axis=-1)
        rising = self.node("Add", self.node("Erf", self.node("Div", gate, self.number(math.sqrt(2)))), self.number(1))
        gelu = self.node("Mul", self.node("Mul", gate, rising), self.number(0.5))
        return self.linear(self.node("Mul", gelu, up), inner, self.width)
