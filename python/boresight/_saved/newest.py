"""Finding the newest checkpoint in a folder that another tool wrote."""

import re
from pathlib import Path

from boresight import _core
from boresight._errors import InvalidInput

_SUFFIXES = (".pth", ".pt", ".ckpt", ".pth.tar", ".safetensors", ".pdparams")
_COUNTER = re.compile(r"(iter(?:ation)?|step|epoch)[-_=]?(\d+)")


def _count_in(name: str) -> tuple[str, int] | None:
    """What a name counts, and how far. Steps say more than epochs."""
    if counters := _COUNTER.findall(name):
        unit, number = min(counters, key=lambda counter: counter[0] == "epoch")
        return unit, int(number)
    # "checkpoint0099" and "model_7", but neither "resnet50" nor "dice_0.85".
    found = re.search(r"(^|[-_]|checkpoint|ckpt|model)(\d+)\.[a-z.]+$", name)
    return (name[: found.start(2)], int(found[2])) if found else None


def newest_file(folder: Path, which: str) -> Path | None:
    """None if the folder is one of ours, or has no such files. Goes by names, for copying a folder
    changes its files' times."""
    if (folder / "manifest.json").exists() or _core.list_checkpoints(folder):
        return None
    files = {path.name: path for path in sorted(folder.iterdir()) if path.name.endswith(_SUFFIXES)}
    if not files:
        return None
    pointer = folder / "last_checkpoint"  # Detectron2's and MMEngine's.
    if which == "latest" and pointer.is_file():
        named = Path(pointer.read_text(errors="replace").strip()).name
        if named in files:
            return files[named]

    def with_word(*words: str) -> list[str]:
        return [name for name in files if set(words) & set(re.findall("[a-z]+", name.lower()))]

    if which != "latest":
        chosen = with_word(which)
    elif not (chosen := with_word("last", "latest", "final")):
        counts = {name: count for name in files if (count := _count_in(name.lower()))}
        counts = {k: one for k, one in counts.items() if k not in with_word("best")} or counts
        if len({unit for unit, _ in counts.values()}) == 1:
            chosen = [name for name, count in counts.items() if count == max(counts.values())]
        elif len(files) == 1:
            chosen = list(files)
    if len(chosen) != 1:
        names = ", ".join((chosen or list(files))[:20])
        raise InvalidInput(f"{folder}: the names do not tell which is {which}; give one of {names}")
    return files[chosen[0]]
