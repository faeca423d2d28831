"""The extension modules that need system libraries. Each is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

from abreast.errors import Unsupported

__all__ = ["pipeline", "site"]


class _Lazy:
    def __init__(self, name: str, purpose: str) -> None:
        self._name, self._purpose = name, purpose

    def __getattr__(self, function: str) -> Any:
        try:
            module = importlib.import_module(self._name)
        except ImportError as error:
            raise Unsupported(f"{self._purpose} needs system packages that docs/install.md lists: {error}") from error
        return vars(self).setdefault(function, getattr(module, function))


if TYPE_CHECKING:
    from abreast import _pipeline as pipeline
    from abreast import _site as site
else:
    pipeline = _Lazy("abreast._pipeline", "detecting or tracking objects")
    site = _Lazy("abreast._site", "reading or drawing a picture or a video")
