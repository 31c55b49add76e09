"""Run by each Python process that descends from one that called `boresight.compat.install()`.

That call puts this folder on PYTHONPATH. Nothing is imported until the process asks for one of the
packages in BORESIGHT_COMPAT, and a Python without Boresight keeps its own. It may be an old one.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from typing import Any


class _InstallOnDemand:
    def __init__(self) -> None:
        self.packages = [name for name in os.environ.get("BORESIGHT_COMPAT", "").split(",") if name]

    def _install_for(self, name: str) -> bool:
        if name not in self.packages or find_spec("boresight") is None:
            return False
        packages, self.packages = self.packages, []
        import_module("boresight.compat").install(faster_coco_eval="faster_coco_eval" in packages)
        return True

    def find_spec(self, name: str, *_: object) -> "Any":
        return sys.modules[name].__spec__ if self._install_for(name) else None

    def find_distributions(self, context: "Any" = None) -> "Any":
        # install() appends the finder that answers.
        self._install_for((getattr(context, "name", None) or "").lower().replace("-", "_"))
        return iter(())


def _run_the_one_that_this_hides() -> None:
    here = os.path.dirname(__file__)
    ending = os.path.join("boresight", "compat", os.path.basename(here))
    spec = PathFinder.find_spec("sitecustomize", [p for p in sys.path if not p.endswith(ending)])
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _InstallOnDemand())
_run_the_one_that_this_hides()
