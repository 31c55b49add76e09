"""The two containers that torch.save has written: a zip file, and before 1.6 pickles in a row."""

import contextlib
import functools
import io
import mmap
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from boresight._errors import InvalidInput
from boresight._saved.inert_pickle import Reader
from boresight._saved.pth_values import Interpreter, storage_of

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C


@contextlib.contextmanager
def blamed_on(path: Path, framework: str = "PyTorch") -> Iterator[None]:
    """Whatever shape a malformed file's values have, using them fails in one of these ways."""
    try:
        yield
    except (
        *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError),
        *(EOFError, OSError, MemoryError, zipfile.BadZipFile, zlib.error),
    ) as error:
        reason = str(error) if type(error) in (ValueError, zipfile.BadZipFile) else repr(error)
        raise InvalidInput(
            f"{path}: cannot be read as a {framework} file: {reason[:200]}. "
            "If it is one, it is damaged or cut short; copy or download it again."
        ) from error


def refuse_lfs_pointer(head: bytes) -> None:
    if head.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer; run `git lfs pull`")


def read_pth(path: Path) -> Any:
    """The saved object as plain data, with a StoredTensor for each tensor."""
    with path.open("rb") as file, blamed_on(path):
        head = file.read(512)
        refuse_lfs_pointer(head)
        if head[257:262] == b"ustar":
            raise ValueError("it is in the tar format of PyTorch 0.1; save it with a later one")
        if head.startswith(b"PK"):
            return _read_zip(path)
        return _read_legacy(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _interpret(reader: Reader, saved: Any, storage: Callable[[str, int], Any]) -> Any:
    return Interpreter(storage, reader.operations).plain(saved)


def _read_zip(path: Path) -> Any:
    archive = zipfile.ZipFile(path)  # Open for as long as a tensor may be read from it.
    names = set(archive.namelist())
    tops = [name.removesuffix("data.pkl") for name in names if name.endswith("/data.pkl")]
    if not tops:
        raise ValueError("the zip file has no data.pkl")
    top = min(tops, key=len)
    if top + "constants.pkl" in names:
        raise ValueError("it is TorchScript, which is code; save the model's state_dict() instead")

    @functools.lru_cache(maxsize=1)  # Tensors that share a storage come one after another.
    def member(name: str) -> bytes:
        info: Any = archive.getinfo(top + name)
        info.CRC = info.CRC or None  # torch.save can be told to leave the checksums 0.
        return archive.read(info)

    def storage(key: str, size: int) -> Callable[[], bytes]:
        if archive.getinfo(f"{top}data/{key}").file_size != size:
            raise ValueError(f"the storage {key!r} has the wrong size")

        def read() -> bytes:
            with blamed_on(path):
                if len(data := member(f"data/{key}")) != size:
                    raise ValueError(f"the storage {key!r} is cut short")
                return data

        return read

    if top + "byteorder" in names and member("byteorder") != b"little":
        raise ValueError("it was saved on a big-endian machine")
    reader = Reader(io.BytesIO(member("data.pkl")))
    return _interpret(reader, reader.read(), storage)


def _read_legacy(data: mmap.mmap) -> Any:
    reader = Reader(data)
    if reader.read() != _LEGACY_MAGIC:
        raise ValueError("it is a pickle that torch.save did not write (Paddle's end in .pdparams)")
    _, system, saved, keys = (reader.read() for _ in range(4))
    if ("little_endian", False) in system.pairs:
        raise ValueError("it was saved on a big-endian machine")
    ids = [storage_of(one) for one in reader.persistent_ids if one[0] == "storage"]
    sizes = {key: size for key, _, size in ids}
    starts, end = {}, data.tell()
    for key in keys:
        if not isinstance(key, str):
            raise ValueError("a storage's key is not text")
        starts[key] = end + 8  # After its count of elements.
        end = starts[key] + sizes[key]
    if end > len(data):
        raise ValueError("it ends before its last tensor")

    def storage(key: str, size: int) -> Callable[[], memoryview]:
        if sizes[key] != size:
            raise ValueError(f"the storage {key!r} has two sizes")
        start = starts[key]
        return lambda: memoryview(data)[start : start + size]

    return _interpret(reader, saved, storage)
