"""Files that other libraries are about to open."""

import os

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
