"""Making `import pycocotools` give ours."""

import os
import sys
from collections.abc import Iterator
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from boresight.compat import _faster, coco, cocoeval, mask
from boresight.compat._installed import PREFIX, original_of


class _Finder:
    """Finds the modules that ours hide, and answers `importlib.metadata.version` for ours."""

    def __init__(self) -> None:
        self.versions: dict[str, str] = {}
        self.hidden: dict[str, Path] = {}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self.hidden:
            return None
        return spec_from_file_location(name, self.hidden[name], submodule_search_locations=None)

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


class _Ready(Loader):
    """Loads a module that exists already: install() may run in the middle of its import."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return self.module

    def exec_module(self, module: ModuleType) -> None:
        pass


_FINDER = _Finder()


def _add_module(
    name: str, members: dict[str, object], source: Path | None = None, *, package: bool = False
) -> ModuleType:
    """Makes `name` import as `members`, and then as whatever else the file `source` defines."""
    module = ModuleType(name)
    module.__spec__ = spec = ModuleSpec(name, _Ready(module), is_package=package)
    if package:
        module.__path__ = spec.submodule_search_locations = [str(source.parent)] if source else []
    original = ""
    if source and source.is_file():
        original = f"{spec.parent}.{PREFIX}{source.stem}"
        _FINDER.hidden[original] = source

    def pass_on(member: str) -> object:
        if not member.startswith("__") or member in ("__all__", "__author__"):
            return getattr(original_of(module), member)
        raise AttributeError(f"module {name!r} has no attribute {member!r}")

    # inspect.getmodule fails on a module whose file has become None.
    vars(module).update(members, __file__=__file__, __package__=spec.parent, _original=original)
    if original:
        vars(module)["__getattr__"] = pass_on
    sys.modules[name] = module
    return module


def _claim(name: str, version: str) -> bool:
    """Forgets what was imported of a package. False if it is ours already."""
    if hasattr(sys.modules.get(name), "_original"):
        return False
    for loaded in [loaded for loaded in sys.modules if loaded.startswith(name + ".")]:
        if not loaded.endswith("_cpp"):  # Its extensions cannot be loaded twice.
            del sys.modules[loaded]
    _FINDER.versions[name] = version
    return True


def _add_pycocotools(version: str) -> None:
    modules = {"coco": coco, "cocoeval": cocoeval, "mask": mask, "_mask": mask}
    _add_module("pycocotools", {**modules, "__version__": version}, package=True)
    sys.modules.update({f"pycocotools.{name}": module for name, module in modules.items()})


def _init_as_pycocotools() -> None:
    """As in faster-coco-eval: `pycocotools` gives the classes that take its further arguments."""
    sys.modules["pycocotools"] = package = sys.modules["faster_coco_eval"]
    for name in ("coco", "cocoeval", "mask"):
        sys.modules[f"pycocotools.{name}"] = getattr(package, name)


def _add_faster_coco_eval(version: str) -> None:
    spec = PathFinder.find_spec("faster_coco_eval")
    root = Path(spec.origin).parent if spec and spec.origin else None

    def add(path: str, members: dict[str, object]) -> ModuleType:
        name = f"faster_coco_eval/{path}".removesuffix("/__init__").replace("/", ".")
        source = root / f"{path}.py" if root else None
        return _add_module(name, members, source, package=path.endswith("__init__"))

    evaluators = {"COCOeval_faster": _faster.COCOeval_faster, "COCOeval": _faster.COCOeval}
    api = add("core/faster_eval_api", {**evaluators})
    masks = add("core/mask", {name: getattr(mask, name) for name in mask.__all__}) if root else mask
    sys.modules["faster_coco_eval.mask"] = sys.modules["faster_coco_eval.core.mask"] = masks
    shared = {
        "COCO": _faster.COCO,
        "COCOeval_faster": _faster.COCOeval_faster,
        "coco": add("core/coco", {"COCO": _faster.COCO}),
        "mask": masks,
        "__version__": version,
    }
    core = add("core/__init__", {**shared, "faster_eval_api": api})
    own = {"core": core, "cocoeval": api, "init_as_pycocotools": _init_as_pycocotools}
    add("__init__", shared | own)


def _reach_child_processes() -> None:
    """See _startup/sitecustomize.py."""
    folder, others = str(Path(__file__).with_name("_startup")), os.environ.get("PYTHONPATH", "")
    if folder not in others.split(os.pathsep):
        os.environ["PYTHONPATH"] = folder + os.pathsep + others if others else folder
    os.environ["BORESIGHT_COMPAT"] = ",".join(_FINDER.versions)


def install(*, faster_coco_eval: bool = True) -> None:
    """Make `pycocotools`, and `faster_coco_eval` too, import as ours here and in child processes.

    Call it before importing the code that uses them. They need not be installed. If
    faster-coco-eval is, whatever Boresight does not replace of it still works.
    """
    if _claim("pycocotools", "2.0.11"):
        _add_pycocotools("2.0.11")
    if faster_coco_eval and _claim("faster_coco_eval", "1.8.1"):
        _add_faster_coco_eval("1.8.1")
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
    _reach_child_processes()
