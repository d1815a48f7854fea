"""Models are pickled as a path, a digest of the file and the options, never with their weights."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from tenon._core import Error, Model

PATH_OPTIONS = ("external_data_folder", "tuning_cache")


def failure(status: str, message: str) -> Error:
    error = Error(message)
    error.status = status
    return error


class File:
    """A file as it is now. It is read only if its digest is asked for."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.version = self.current_version()

    def current_version(self) -> tuple[int, int, int] | None:
        try:
            about = Path(self.path).stat()
        except (OSError, ValueError):
            return None
        return about.st_ino, about.st_size, about.st_mtime_ns

    def check_unchanged(self) -> None:
        if self.version != self.current_version():
            raise failure("io_error", f"'{self.path}' has changed since the model was loaded")

    @cached_property
    def digest(self) -> str:
        self.check_unchanged()
        with Path(self.path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Reference:
    path: str
    digest: str
    options: tuple[tuple[str, Any], ...]


@lru_cache(maxsize=4)
def load(reference: Reference) -> Model:
    """Keeps the last few, since a worker may be sent the same model with every task."""
    file = File(reference.path)
    model = Model(reference.path, **dict(reference.options))
    if file.digest != reference.digest:
        raise failure(
            "invalid_model",
            f"'{file.path}' is not the file of the pickled model: "
            f"its SHA-256 is {file.digest}; expected {reference.digest}",
        )
    return model


def absolute(path: Any) -> str:  # noqa: ANN401
    # Links stay, since external data is looked for beside the link.
    return str(Path(os.fsdecode(path)).absolute())


def portable(option: str, value: Any) -> Any:  # noqa: ANN401
    """A form that is hashable, and means the same in any working directory."""
    if option in PATH_OPTIONS and value is not None:
        return absolute(value)
    return tuple(value) if option == "overridable" else value


class Origin:
    """Made from Model's arguments just before it loads. Calling it is the model's __reduce__."""

    def __init__(self, source: object, options: dict[str, Any] | None) -> None:
        self.file = File(absolute(source)) if isinstance(source, str | os.PathLike) else None
        self.options = tuple(
            (name, portable(name, value))
            for name, value in sorted((options or {}).items())
            if name != "source"
        )

    def __call__(self) -> tuple[object, tuple[Reference]]:
        if not self.file:
            raise TypeError("cannot pickle a model that was loaded from bytes; load it from a path")
        return load, (Reference(self.file.path, self.file.digest, self.options),)
