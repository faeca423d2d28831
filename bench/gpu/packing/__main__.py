"""Packs all that bench/gpu/prove needs into one folder, with an archive for each part."""

import argparse
import sys
import tarfile
import tempfile
from pathlib import Path

from bench.gpu.packing.parts import ROOT, Parts

PARTS = {
    "programs": "the library, the program that calls it, a JPEG decoder, and the libraries that they need",
    "suite": "the operator suite's cases, with ONNX Runtime's answers",
    "models": "the detectors, and their graphs for the peer",
    "pictures": "the pictures and labels for mAP",
    "footage": "the first frames of the rig",
}


def arguments() -> argparse.Namespace:
    epilog = "parts:\n" + "\n".join(f"  {name:10}{meaning}" for name, meaning in PARTS.items())
    parser = argparse.ArgumentParser(
        "bench/gpu/pack", description=__doc__, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), metavar="NAME", help="default: all")
    add("--cases", default="", metavar="EXPRESSION", help="only the tests that pytest's -k selects")
    add("--data", type=Path, default=ROOT.parent / "shared" / "data", help="holds models/, video/ and coco128-val/")
    add("--build", type=Path, default=ROOT / "build", help="default: build")
    add("--kit", type=Path, default=ROOT / "build" / "gpu-kit", help="default: build/gpu-kit")
    add("--limit", type=float, default=60, metavar="MB", help="fail if the kit is larger; default: %(default)s")
    args = parser.parse_args()
    if {*args.parts} - {"programs", "suite"} and not (args.data / "models").is_dir():
        parser.error(f"{args.data} has no models: give --data")
    return args


def main() -> None:
    args = arguments()
    parts = Parts(args.build, args.data, args.cases)
    args.kit.mkdir(parents=True, exist_ok=True)
    for name in args.parts:
        path = args.kit / f"{name}.tar.xz"
        with tempfile.TemporaryDirectory() as folder:
            getattr(parts, name)(Path(folder))
            with tarfile.open(path, "w:xz", preset=1) as archive:
                archive.add(folder, name)
        print(f"{name:10}{path.stat().st_size / 1e6:5.1f} MB", flush=True)
    total = sum(path.stat().st_size for path in args.kit.rglob("*")) / 1e6
    if total > args.limit:
        sys.exit(f"{args.kit} holds {total:.1f} MB, which is over {args.limit:g}")
    print(f"{args.kit} holds {total:.1f} MB")


if __name__ == "__main__":
    main()
