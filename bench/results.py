"""results.json, which a run of some sections or models adds to."""

import json
from pathlib import Path
from typing import Any

from bench.timing import Row


class Record:
    def __init__(self, path: Path, setup: dict[str, Any]) -> None:
        self._path, self._setup = path, setup
        saved: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {"setup": setup}
        earlier = saved.pop("setup")
        self.sections: dict[str, list[Row]] = saved
        if changed := [f"{key} {earlier.get(key)}" for key in setup if earlier.get(key) != setup[key]]:
            raise SystemExit(f"{path} was measured with {', '.join(changed)}: remove it, or give another --output")

    def add(self, section: str, rows: list[Row]) -> None:
        """The rows take the place of that section's earlier ones for the same models."""
        models = {row.get("model") for row in rows}
        self.sections[section] = rows + [
            row for row in self.sections.get(section, []) if row.get("model") not in models
        ]
        self._path.write_text(json.dumps({"setup": self._setup} | self.sections, indent=1))
