"""The clip pipeline in Pillow, torchvision and torchcodec, kept to uint8 until its last step."""

import random
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

SIZE, LENGTH = 224, 16


def draw(width: int, height: int) -> tuple[tuple[int, int, int, int], bool, list[float]]:
    left, top, right, bottom = (random.randint(-(s // 5), s // 5) for s in (width, height) * 2)
    factors = [random.uniform(1, 1.5) ** random.choice((1, -1)) for _ in range(2)]
    crop = left, top, width - right, height - bottom
    return crop, random.random() < 0.5, [random.uniform(-0.1, 0.1), *factors]


def by_pillow(paths: list[Path], augment: bool) -> Any:
    frames: list[Image.Image] = [Image.open(path) for path in paths]
    if augment:
        crop, mirror, (hue, saturation, exposure) = draw(*frames[0].size)
        frames = [frame.crop(crop) for frame in frames]
    frames = [frame.resize((SIZE, SIZE)) for frame in frames]
    if augment:
        if mirror:
            frames = [frame.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for frame in frames]
        levels = np.arange(256)
        tables = [(levels + 255 * hue) % 255, levels * saturation, levels * exposure]
        table = np.concatenate(tables).round().clip(0, 255).astype(int).tolist()
        frames = [frame.convert("HSV").point(table).convert("RGB") for frame in frames]
    return torch.from_numpy(np.stack([np.asarray(frame) for frame in frames])).permute(3, 0, 1, 2)


def by_torchvision(paths: list[Path], augment: bool, shift_hue: bool = True) -> Any:
    from torchvision.io import decode_jpeg, read_file

    # Channels last, for which PyTorch has its fast resize.
    frames = [frame.permute(1, 2, 0) for frame in decode_jpeg([read_file(p) for p in paths])]
    return transformed(torch.stack(frames).permute(0, 3, 1, 2), augment, shift_hue)


def transformed(clip: Any, augment: bool, shift_hue: bool) -> Any:
    from torchvision.transforms.v2 import functional

    (left, top, right, bottom), mirror, (hue, saturation, exposure) = draw(*clip.shape[:1:-1])
    if augment:
        clip = functional.crop(clip, top, left, bottom - top, right - left)
    clip = functional.resize(clip, [SIZE, SIZE], functional.InterpolationMode.BICUBIC)
    if augment:
        clip = functional.horizontal_flip(clip.contiguous()) if mirror else clip.contiguous()
        if shift_hue:  # A frame at a time stays in the cache, and is twice as fast.
            clip = torch.stack([functional.adjust_hue(frame, hue) for frame in clip])
        clip = functional.adjust_saturation(clip, saturation)
        clip = functional.adjust_brightness(clip, exposure)
    return clip.transpose(0, 1)


PIPELINES: dict[str, Callable[[list[Path], bool], Any]] = {
    "pillow": by_pillow,
    "torchvision": by_torchvision,
    "torchvision-no-hue": partial(by_torchvision, shift_hue=False),  # Hue is most of its time.
}


class Clips:
    """Boxes are read but not moved, which flatters the peers a little."""

    def __init__(self, name: str, root: Path, split: str) -> None:
        self.keys = [root / key for key in (root / f"{split}list.txt").read_text().split()]
        self.root, self.augment = root, split == "train"
        self.decode = PIPELINES[name]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> tuple[str, Any, Any]:
        key = self.keys[index]
        folder = self.root.joinpath("rgb-images", *key.parts[-3:-1])
        numbers = [max(int(key.stem) - back, 1) for back in reversed(range(LENGTH))]
        clip = self.decode([folder / f"{number:05}.jpg" for number in numbers], self.augment)
        boxes = torch.tensor([float(field) for field in key.read_text().split()])
        return key.stem, clip.contiguous().float(), boxes


class VideoClips:
    """Every frame of every video is a key frame. A worker keeps its latest decoder open."""

    def __init__(self, name: str, root: Path, split: str) -> None:
        from torchcodec.decoders import VideoDecoder
        from torchvision.transforms import v2

        # The decoder can resize by itself, though only bilinearly and before any crop.
        resize = [v2.Resize((SIZE, SIZE))] if name == "torchcodec-resizing" else None
        self.open = lru_cache(1)(
            partial(VideoDecoder, seek_mode="approximate", num_ffmpeg_threads=1, transforms=resize)
        )
        paths = sorted(root.rglob("*.mp4"))
        self.keys = [(path, frame) for path in paths for frame in range(len(VideoDecoder(path)))]
        self.augment, self.shift_hue = split == "train", name != "torchcodec-no-hue"

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> tuple[str, Any, Any]:
        path, key = self.keys[index]
        numbers = [max(key - back, 0) for back in reversed(range(LENGTH))]
        frames = self.open(path).get_frames_at(numbers).data  # Its memory is channels last.
        clip = transformed(frames, self.augment, self.shift_hue)
        return path.stem, clip.contiguous().float(), torch.tensor([80.0, 40, 220, 200])


def data_loader(name: str, root: Path, split: str, batch_size: int, workers: int) -> Any:
    clips = (VideoClips if name.startswith("torchcodec") else Clips)(name, root, split)
    return torch.utils.data.DataLoader(clips, batch_size, clips.augment, num_workers=workers)
