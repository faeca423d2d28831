"""The machine under test: what it is, what it can do at most, and which of its cores are used."""

import contextlib
import json
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def cores() -> int:
    return len(os.sched_getaffinity(0))


def cpu_name() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


@contextlib.contextmanager
def confined_to(count: int) -> Iterator[None]:
    """Every process started inside gets the same `count` cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def limit(threads: int) -> dict[str, Any]:
    """The FMA peak and the read bandwidth."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "limit"
        flags = ["-std=c11", "-D_GNU_SOURCE", "-O3", "-march=native", "-ffp-contract=fast", "-pthread"]
        subprocess.run(["cc", *flags, Path(__file__).with_name("limit.c"), "-o", program], check=True)
        with confined_to(threads):
            return dict(json.loads(subprocess.check_output([program])))
