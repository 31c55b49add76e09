"""Making `import pycocotools` give ours."""

import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from boresight.compat import _faster, coco, cocoeval, mask


class _Distributions:
    """Answers `importlib.metadata.version`, by which clients check for a package."""

    def __init__(self) -> None:
        self.versions: dict[str, str] = {}

    def find_spec(self, *_: object) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        from importlib.metadata import Distribution

        # Only when asked by name: a listing of what is installed stays true.
        name = (getattr(context, "name", None) or "").lower().replace("-", "_")
        if name not in self.versions:
            return
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {self.versions[name]}\n"

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return metadata if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        yield StandIn()


_DISTRIBUTIONS = _Distributions()


def _add_package(name: str, version: str, members: dict[str, object]) -> ModuleType:
    package = module_from_spec(ModuleSpec(name, None, is_package=True))
    # inspect.getmodule fails on a module whose file has become None.
    vars(package).update(members, __version__=version, __file__=__file__)
    for stale in [loaded for loaded in sys.modules if loaded.startswith(name + ".")]:
        del sys.modules[stale]
    sys.modules[name] = package
    for member, value in members.items():
        if isinstance(value, ModuleType):
            sys.modules[f"{name}.{member}"] = value
    _DISTRIBUTIONS.versions[name] = version
    return package


def install(*, faster_coco_eval: bool = True) -> None:
    """Make `pycocotools`, and `faster_coco_eval` too, import as ours in this process.

    Call it before importing the code that uses them. They need not be installed.
    """
    modules = {"coco": coco, "cocoeval": cocoeval, "mask": mask}
    _add_package("pycocotools", "2.0.11", {**modules, "_mask": mask})
    if faster_coco_eval:
        names = {"COCO": _faster.COCO, "COCOeval_faster": _faster.COCOeval_faster, "mask": mask}
        package = _add_package("faster_coco_eval", "1.8.1", names)
        vars(package)["core"] = _add_package("faster_coco_eval.core", "1.8.1", names)
    if _DISTRIBUTIONS not in sys.meta_path:
        sys.meta_path.append(_DISTRIBUTIONS)
