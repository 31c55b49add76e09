"""Writing a detector's proposals when training ends."""

from typing import Any

from boresight._backends import StrPath
from boresight._core import Event
from boresight._detector import Detector
from boresight._files import require_readable
from boresight._run import Run


def add_proposals_hook(
    run: Run, detector: Detector, images: StrPath, path: StrPath, **options: Any
) -> None:
    """Once `run` has finished, save what `detector` finds in `images` as COCO results.

    Call it on every rank: they share the images. `options` go to `Detector.predict`.
    """
    for source in filter(None, (images, options.get("gt"))):
        require_readable(source, or_folder=True)  # Better now than after the training.

    def write(event: Event) -> None:
        if event.text == "finished":
            found = detector.predict(images, communicator=run.communicator, **options)
            if run.communicator.rank == 0:
                found.detections.save(path)

    run.add_hook(write, on="run_end", mode="train")
