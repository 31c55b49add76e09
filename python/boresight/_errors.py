"""The exceptions that the engine's errors become."""


class Error(Exception):
    """The base of all of Boresight's errors."""


class InvalidInput(Error, ValueError):
    """A file's content, an array or an argument cannot be used. The call has changed nothing."""


class FileError(Error, OSError):
    """The system refused to read or write a file."""


class MissingFile(FileError, FileNotFoundError):
    """A FileError that `except FileNotFoundError` catches too."""
