"""The frames of a video file."""

import importlib.machinery
import operator
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from boresight import _core

# PyAV's wheel holds FFmpeg's libraries. PyAV itself is never imported.
_av = importlib.machinery.PathFinder.find_spec("av")
if _av and _av.origin and (_libraries := Path(_av.origin).parent.with_name("av.libs")).is_dir():
    _core.suggest_ffmpeg_folder(_libraries)


class Video:
    """A local video file: `len(video)`, `video[17]` and iteration, as uint8 RGB [height, width, 3].

    A frame is the same however it is reached, and rising order is fastest. With `skip_unreadable`,
    a file that is cut short or has lost a part opens with the frames that are left. A Video can be
    pickled, and stays usable in a forked process.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, threads: int = 0, skip_unreadable: bool = False
    ) -> None:
        self._native = _core.Video(path, threads, skip_unreadable)
        self._path = Path(path).absolute()
        self._options = {"threads": threads, "skip_unreadable": skip_unreadable}

    @property
    def path(self) -> Path:
        return self._path

    @property
    def frame_size(self) -> tuple[int, int]:
        """The (width, height) of every frame."""
        return self._native.frame_size

    @property
    def times(self) -> NDArray[np.float64]:
        """When each frame is shown, in seconds on a player's clock."""
        return self._native.times

    @property
    def frame_rate(self) -> float:
        """Frames a second, on average."""
        return self._native.frame_rate

    @property
    def notes(self) -> list[str]:
        """What was chosen, assumed or passed over."""
        return self._native.notes

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frames: SupportsIndex | slice) -> NDArray[np.uint8]:
        """One frame, or for a slice [frames, height, width, 3]."""
        if isinstance(frames, slice):
            numbers = range(len(self))[frames]
            clip = np.empty((len(numbers), *self.frame_size[::-1], 3), np.uint8)
            for number in sorted(numbers):
                clip[numbers.index(number)] = self._native.read(number)
            return clip
        number = operator.index(frames)
        if not -len(self) <= number < len(self):
            raise IndexError(f"{self.path}: there is no frame {number}, as it has {len(self)}")
        return self._native.read(number % len(self))

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        # With a decoder of its own, so that indexing meanwhile costs it no seek.
        return map(self._native.copy().read, range(len(self)))

    def close(self) -> None:
        """Free the decoder and the file's descriptor. A later read opens them again."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, **self._options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Video.__init__(self, **state)

    def __repr__(self) -> str:
        width, height = self.frame_size
        return f"<Video {str(self.path)!r}: {len(self)} frames of {width} x {height}>"
