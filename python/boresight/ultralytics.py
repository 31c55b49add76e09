"""For Ultralytics' training and validation: a Run's logs, COCO's scores and the report."""

from boresight._ultralytics.callback import RunCallback, attach

__all__ = ["RunCallback", "attach"]
