"""Files that other libraries are about to open or write."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from boresight._errors import FileError, MissingFile


def require_readable(path: str | os.PathLike[str], *, or_folder: bool = False) -> None:
    """Raise our own error, which is clearer than theirs."""
    if or_folder and os.path.isdir(path):
        return
    try:
        with open(path, "rb"):
            pass
    except OSError as error:
        kind = MissingFile if isinstance(error, FileNotFoundError) else FileError
        raise kind(error.errno, f"{os.fspath(path)}: cannot open: {error.strerror}") from error


@contextlib.contextmanager
def replacing(out: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `out` once it is whole."""
    path = Path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
