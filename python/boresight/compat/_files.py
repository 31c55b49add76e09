"""Files that the engine has read, and that Python has not yet had to."""

import json
from typing import Any

from boresight import _core
from boresight.compat._warnings import warn


def parse(file: _core.CocoFile) -> Any:
    text, rebuilt = file.text()
    if rebuilt:
        warn(
            f"{file.name} was overwritten after loadRes. The results are those that it held then, "
            "but only with the keys that are scored. To keep others, read .dataset before that."
        )
    return json.loads(text)


class PendingFile:
    def __init__(self, file: _core.CocoFile) -> None:
        self.file = file
        self._rows: dict[str, _core.CocoRows] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rows": {}}

    def rows(self, iou_type: str) -> _core.CocoRows:
        """Kept, since masks take a second reading, which a loop must not repeat."""
        if iou_type not in self._rows:
            self._rows[iou_type] = self.file.rows(iou_type)
        return self._rows[iou_type]


class PendingTruth(PendingFile):
    def __init__(self, file: _core.CocoFile) -> None:
        super().__init__(file)
        self._images: list[Any] | None = None

    def member(self, key: str) -> Any:
        return json.loads(self.file.member(key) or b"{}")

    def images(self) -> list[Any]:
        """A new list of the same records each time: results share them with their ground truth."""
        if self._images is None:
            self._images = self.member("images")
        return list(self._images)

    def header(self) -> dict[str, Any]:
        """What results take from their ground truth."""
        info, categories = self.member("info"), self.member("categories")
        return {"info": info, "images": self.images(), "categories": categories}


class PendingResults(PendingFile):
    def __init__(self, file: _core.CocoFile, truth: PendingTruth | dict[str, Any]) -> None:
        super().__init__(file)
        self._truth = truth

    def header(self) -> dict[str, Any]:
        return self._truth if isinstance(self._truth, dict) else self._truth.header()
