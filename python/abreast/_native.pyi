from typing import Any, TypedDict

from numpy.typing import NDArray

VERSION: str

Declaration = tuple[str, str, list[int | str | None]]
Settings = tuple[float | None, float | None, int | None, tuple[int, int] | None]
Findings = tuple[list[tuple[float, float, float, float, float, int]], float, tuple[int, ...]]

class Description(TypedDict):
    inputs: list[Declaration]
    outputs: list[Declaration]
    labels: list[str | None]
    metadata: list[tuple[str, str]]
    origin: tuple[str, str, str, str, str, int]
    frame_problem: str | None
    native_problem: str | None
    layout: str
    data_files: list[str]

def create_engine(threads: int, /) -> object: ...
def load_model(
    engine: object,
    path: bytes,
    labels: bytes,
    layout: str,
    backend: str | None,
    device: str | None,
    precision: str | None,
    /,
) -> object: ...
def describe_model(model: object, /) -> Description: ...
def run_tensors(model: object, inputs: tuple[tuple[str, NDArray[Any]], ...], /) -> list[object]: ...
def create_camera(model: object, tolerance: float | None, /) -> object: ...
def detect_objects(
    model: object, camera: object, image: NDArray[Any], bgr: bool, settings: Settings, /
) -> Findings: ...
