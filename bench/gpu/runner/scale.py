"""How much work each section does."""

from typing import NamedTuple

from bench.gpu.runner.frames import Size


class Scale(NamedTuple):
    pictures: int
    frames: int  # Of each of the rig's clips.
    warm_up: int
    ticks: int  # Timed, after those that warm up.
    cameras: tuple[int, ...]  # The last is to saturate the device.
    camera_size: Size
    bayer_size: Size
    batches: int
    batch_side: int


FULL = Scale(128, 40, 50, 200, (1, 5, 80), (432, 768), (1200, 1920), 12, 1600)
# The fake driver runs the kernels on the CPU.
DRY_RUN = Scale(2, 2, 0, 1, (1, 2), (54, 96), (60, 96), 2, 64)
