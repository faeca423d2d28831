"""What comes before and after the model, on the device, for torch.compile to fuse with it."""

from collections.abc import Sequence

import torch
from torch.nn import functional

from bench.gpu.runner.frames import YUV_OFFSETS, YUV_TO_RGB, Size
from bench.gpu.runner.ticks import CONFIDENCE

PAD, CANDIDATES = 114, 512


class Stages:
    def __init__(self, head: str, frame: Size, size: Sequence[int], dtype: torch.dtype) -> None:
        self._head, self._frame, self._dtype = head, frame, dtype
        self._gain = min(size[0] / frame[0], size[1] / frame[1])
        self._inner = [round(side * self._gain) for side in frame]
        rows, columns = (whole - inner for whole, inner in zip(size, self._inner, strict=True))
        self._pads = columns // 2, columns - columns // 2, rows // 2, rows - rows // 2

    def prepare(self, nv12: torch.Tensor) -> torch.Tensor:
        height, width = self._frame
        planes = nv12[:, None, :height], nv12[:, height:].reshape(-1, height // 2, width // 2, 2).permute(0, 3, 1, 2)
        luma, chroma = (functional.interpolate(plane.float(), self._inner, mode="bilinear") for plane in planes)
        y, u, v = luma[:, 0] - YUV_OFFSETS[0], chroma[:, 0] - YUV_OFFSETS[1], chroma[:, 1] - YUV_OFFSETS[2]
        rgb = torch.stack([a * y + b * u + c * v for a, b, c in YUV_TO_RGB], 3).permute(0, 3, 1, 2)
        padded = functional.pad((rgb.clamp(0, 255) / 255).to(self._dtype), self._pads, value=PAD / 255)
        return padded.contiguous(memory_format=torch.channels_last)

    def select(self, output: torch.Tensor) -> torch.Tensor:
        """The best candidates of each frame, as rows of centre, size, score and class."""
        rows = output if self._head == "yolov5" else output.transpose(1, 2)
        scores, classes = (rows[..., 5:] * rows[..., 4:5] if self._head == "yolov5" else rows[..., 4:]).max(2)
        best, chosen = scores.topk(min(CANDIDATES, scores.shape[1]), sorted=False)
        boxes = rows[..., :4].gather(1, chosen[..., None].expand(-1, -1, 4))
        return torch.cat([boxes, best[..., None], classes.gather(1, chosen)[..., None].to(best.dtype)], 2)

    def objects(self, candidates: torch.Tensor) -> list[list[float]]:
        """Of one frame, as rows of corners, score and class. This is not timed, and there is no NMS."""
        rows = candidates[candidates[:, 4] > CONFIDENCE].float()
        centres, sides = rows[:, :2] - torch.tensor(self._pads[::2]), rows[:, 2:4]
        corners = torch.cat([centres - sides / 2, centres + sides / 2], 1) / self._gain
        return list(
            torch.cat([corners.clamp(min=0).minimum(torch.tensor(self._frame[::-1] * 2)), rows[:, 4:]], 1).tolist()
        )
