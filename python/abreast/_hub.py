"""Models that are named on Hugging Face."""

import contextlib
import os
import re

from abreast.errors import FileError, InvalidArgument

_PREFIX = "hf://"
_NAME = re.compile(r"(?P<repository>[\w-][\w.-]*/[\w-][\w.-]*)(@(?P<revision>[^/]+))?(/(?P<file>.+))?")
_QUERY = re.compile(r"\?[^\s']+")
_USUAL_FILES = ("onnx/model.onnx", "model.onnx")
_WEIGHT_SUFFIXES = ("_data", ".data")


def locate(model: str | os.PathLike[str]) -> str:
    """An absolute path. Only a name that starts with hf:// reaches the network."""
    if not (isinstance(model, str) and model.startswith(_PREFIX)):
        if isinstance(model, str) and "://" in model and not os.path.exists(model):  # It may hold a secret.
            raise FileError(f"a model is a path or an {_PREFIX} name, not a URL: download it first")
        return os.path.join(os.getcwd(), model)
    if not (name := _NAME.fullmatch(model.removeprefix(_PREFIX))) or "?" in model:
        raise InvalidArgument(f"a model on Hugging Face is named as {_PREFIX}OWNER/NAME[@REVISION][/FILE]")
    return _download(name["repository"], name["revision"], name["file"])


def _download(repository: str, revision: str | None, file: str | None) -> str:
    from huggingface_hub import errors, hf_hub_download

    try:
        for name in (file,) if file else _USUAL_FILES:
            try:
                path = str(hf_hub_download(repository, name, revision=revision))
            except errors.EntryNotFoundError as error:
                cause = error
                continue
            for suffix in _WEIGHT_SUFFIXES:
                with contextlib.suppress(errors.EntryNotFoundError):
                    hf_hub_download(repository, name + suffix, revision=revision)
            return path
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        # Files are fetched through signed URLs, which the library's own error quotes.
        said = _QUERY.sub("?***", " ".join(str(error).split()))
        raise FileError(f"cannot fetch {repository} from Hugging Face: {said}") from None
    wanted = file or " or ".join(_USUAL_FILES)
    if isinstance(cause, errors.LocalEntryNotFoundError):
        raise FileError(f"cannot fetch {wanted} of {repository} from Hugging Face, and it is not cached") from cause
    raise FileError(f"{repository} has no {wanted}: name a file as {_PREFIX}{repository}/FILE.onnx") from cause
