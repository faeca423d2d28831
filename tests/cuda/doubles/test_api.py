"""api.h, and the fake's error numbers, against NVIDIA's own headers."""

import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
API = (HERE.parents[2] / "src" / "backend" / "cuda" / "api.h").read_text()

# Each end of a cu_copy_2d, and what follows "src" or "dst" in a CUDA_MEMCPY2D.
END = {"x_bytes": "XInBytes", "y": "Y", "memory_type": "MemoryType", "host": "Host", "device": "Device"}
END |= {"array": "Array", "pitch": "Pitch"}
FIELDS = {f"{our}.{a}": their + b for our, their in (("from", "src"), ("to", "dst")) for a, b in END.items()}
FIELDS |= {"width_bytes": "WidthInBytes", "height": "Height"}

# In C an enumeration is compatible with unsigned, so the types of whole functions can be compared. A symbol that
# NVIDIA's header redefines has a newer version.
CHECKS = """
#define QUOTE(text) #text
#define EXPANDED(text) QUOTE(text)
#define cu_copy_2d CUDA_MEMCPY2D
#define cu_ipc_handle CUipcMemHandle
#define SAME(symbol, ...) \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), unsigned(__VA_ARGS__)), #symbol); \\
    _Static_assert(sizeof EXPANDED(symbol) == sizeof #symbol || NEWER_##symbol, #symbol " is not the newest");
ABR_DRIVER_CALLS(SAME)
ABR_NVRTC_CALLS(SAME)
#define SAME_ERROR(name, number) _Static_assert((int)CUDA_ERROR_##name == number, #name);
FAKE_ERRORS(SAME_ERROR)
"""

# Its second version came with CUDA 12.8, which a Jetson Orin does not have.
KEPT_OLD = {"cuEventElapsedTime"}


def symbols(api):
    return re.findall(r"X\(((?:cu|nvrtc)[A-Z]\w+)", api)


def disagreements(nvidia, api):
    """What the compiler says against `api`."""
    errors = re.search(r"#define FAKE_ERRORS.*?\n\n", (HERE / "driver" / "calls.h").read_text(), re.S)[0]
    lines = ["#include <cuda.h>", "#include <nvrtc.h>", api, errors]
    lines += [f"#define NEWER_{name} {int(name in KEPT_OLD)}" for name in symbols(api)]
    claims = [f"(int)ABR_{name} == (int){name}" for name in re.findall(r"ABR_(CU\w+) =", api)]
    claims += ["sizeof(cu_copy_2d) == sizeof(CUDA_MEMCPY2D)", "sizeof(cu_ipc_handle) == sizeof(CUipcMemHandle)"]
    for ours, theirs in FIELDS.items():
        claims += [f"offsetof(cu_copy_2d, {ours}) == offsetof(CUDA_MEMCPY2D, {theirs})"]
        claims += [f"sizeof ((cu_copy_2d *)0)->{ours} == sizeof ((CUDA_MEMCPY2D *)0)->{theirs}"]
    lines += [f'_Static_assert({claim}, "{claim}");' for claim in claims]
    includes = [f"-I{nvidia / package / 'include'}" for package in ("cuda_runtime", "cuda_nvrtc")]
    command = ["cc", "-std=c11", "-fsyntax-only", *includes, "-xc", "-"]
    return subprocess.run(command, input="\n".join([*lines, CHECKS]), capture_output=True, text=True).stderr


def test_api_h_agrees_with_nvidia(nvidia):
    assert disagreements(nvidia, API) == ""


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("INTEGRATED = 18", "INTEGRATED = 19", "INTEGRATED"),
        ("size_t x_bytes, y;", "size_t y, x_bytes;", "srcXInBytes"),
        ("X(cuMemFree_v2,", "X(cuMemFree,", "cuMemFree is not the newest"),
        ("X(cuMemHostAlloc, void **, size_t,", "X(cuMemHostAlloc, void **, unsigned,", "cuMemHostAlloc"),
    ],
)
def test_a_mistake_would_show(nvidia, right, wrong, named):
    assert named in disagreements(nvidia, API.replace(right, wrong))


def test_the_fakes_export_every_call(doubles):
    libraries = [doubles / "driver" / "libcuda.so.1", doubles / "nvrtc" / "libnvrtc.so.12"]
    listing = subprocess.run(["nm", "-D", "--defined-only", *libraries], capture_output=True, text=True, check=True)
    assert set(symbols(API)) - set(listing.stdout.split()) == set()
