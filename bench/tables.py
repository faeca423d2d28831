"""A run's figures as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from bench.demosaic import OPENCV
from bench.runtimes import PEERS
from bench.sections import ABREAST, BATCH_MODEL, Row
from bench.targets import Results, Target, ns_per_pixel, speedup, targets

CONTENDERS = (ABREAST, *PEERS)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Empty if there are no rows."""
    lines = [
        f"| {' | '.join(f'{cell:.1f}' if isinstance(cell, float) else str(cell) for cell in row)} |" for row in rows
    ]
    return (
        "\n".join([f"## {title}", "", f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""
    )


def _target(target: Target) -> list[str]:
    goal = f"{'at least' if target.at_least else 'at most'} {target.goal}{target.unit}"
    measured = f"{target.measured:.{2 if target.unit == 'x' else 0}f}{target.unit}"
    return [target.work, goal, measured, "met" if target.met else "**missed**"]


def _contest(title: str, key: str, rows: list[Row]) -> str:
    def cell(result: Row) -> str:
        return f"{result['median_ms']:.1f}" + (
            f" ({result['setting']})" if key == "cameras" and "setting" in result else ""
        )

    cells = ([r["model"], r[key], *(cell(r["contenders"][c]) for c in CONTENDERS), f"{speedup(r):.2f}x"] for r in rows)
    return _table(f"{title}, median ms", ["model", key, *CONTENDERS, "over the faster peer"], cells)


def _bayer(row: Row) -> list[object]:
    ours, theirs = row["contenders"][ABREAST], row["contenders"][OPENCV]
    cells = f"{ours['median_ms']:.2f}", f"{theirs['median_ms']:.2f} ({theirs['setting']})", f"{speedup(row):.2f}x"
    return [row["threads"], *cells]


def _shares_of_peak(results: Results) -> Iterator[list[object]]:
    peaks = {row["threads"]: row["gflops"] for row in results.get("limit", [])}
    for row in results.get("tensor", []) if peaks else []:
        gflop = row["gflop"]
        shares = (1000 * gflop / row["contenders"][c]["median_ms"] / peaks[row["threads"]] for c in CONTENDERS)
        yield [row["model"], row["threads"], gflop, *(f"{share:.0%}" for share in shares)]


def markdown(setup: Mapping[str, object], results: Results) -> str:
    def section(name: str) -> list[Row]:
        return results.get(name, [])

    parts = [
        "# Benchmark",
        "Exact fp32 inference. " + ", ".join(f"{key}: {value}" for key, value in setup.items()) + ".",
        _table("Targets", ["work", "target", "measured", ""], map(_target, targets(results))),
        _contest("Tensor to tensor", "threads", section("tensor")),
        _contest("Frame to boxes", "cameras", section("frame")),
        _contest("Tick", "cameras", section("tick")),
        _table(
            "Bayer to tensor, median ms", ["threads", ABREAST, OPENCV, "over OpenCV"], map(_bayer, section("bayer"))
        ),
        _table(
            "The machine's limits",
            ["threads", "FMA peak, GFLOP/s", "reading memory, GB/s"],
            ([row["threads"], row["gflops"], row["read_gb_per_s"]] for row in section("limit")),
        ),
        _table(
            "Share of the FMA peak, counting operators as they are defined",
            ["model", "threads", "GFLOP", *CONTENDERS],
            _shares_of_peak(results),
        ),
        _table(
            "Loading, ms",
            ["model", "threads", *CONTENDERS],
            (
                [r["model"], r["threads"], *(r["contenders"][c]["load_ms"] for c in CONTENDERS)]
                for r in section("tensor")
            ),
        ),
        _table(
            f"Batches of {BATCH_MODEL}",
            ["side", "batch", "ms per image", "MB beyond inputs and outputs"],
            ([row["side"], row["batch"], row["median_ms"], row["working_mb"]] for row in section("batch")),
        ),
        _table(
            f"Sizes of {BATCH_MODEL}, attention aside",
            ["side", "ms", "ns per pixel"],
            ([row["side"], row["median_ms"], ns_per_pixel(row)] for row in section("size")),
        ),
        _table(
            "Peak resident size, decoders included",
            ["model", "cameras", "MB"],
            ([row["model"], row["cameras"], row["peak_mb"]] for row in section("memory")),
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
