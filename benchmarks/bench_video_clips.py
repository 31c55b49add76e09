"""Clips a second from H.264 files, beside torchcodec with torchvision's v2 transforms."""

import argparse
import os
import re
import tempfile
from pathlib import Path

import av
import numpy as np
import scipy.io

from benchmarks import bench_clips, harness

CASES = {
    "train": (12, ["torchcodec", "torchcodec-no-hue"]),
    "test": (40, ["torchcodec", "torchcodec-resizing"]),
}  # Timed batches.


def make_videos(root: Path, key_interval: int) -> None:
    """UCF101-24's layout. Both splits hold every video, and every frame has a box."""
    (root / "Pan").mkdir(parents=True, exist_ok=True)
    names, annotations = [], []
    for number, images in enumerate(bench_clips.pans()):
        names.append(f"Pan/{number:02}")
        with av.open(root / f"{names[-1]}.mp4", "w") as file:
            stream = file.add_stream("libx264", 25, {"g": str(key_interval), "threads": "1"})
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height = images[0].size
            for image in images:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")))
            file.mux(stream.encode())
        boxes = np.tile([80, 40, 140, 160], (len(images), 1))
        tube = {"sf": 1, "ef": len(images), "class": 1, "boxes": boxes}
        annotations.append((names[-1], len(images), tube))
    records = np.array(annotations, [(field, object) for field in ("name", "num_imgs", "tubes")])
    scipy.io.savemat(root / "finalAnnots.mat", {"annot": records})
    for name in ("trainlist01.txt", "testlist01.txt"):
        (root / name).write_text("\n".join(names))


def share_ffmpeg(folder: Path) -> None:
    """Both sides decode with PyAV's FFmpeg. torchcodec looks for it under its usual names."""
    libraries = Path(av.__file__).parent.with_name("av.libs")
    for library in libraries.iterdir():
        (folder / re.sub(r"-\w+(\.so\.\d+).*", r"\1", library.name)).symlink_to(library)
    os.environ["LD_LIBRARY_PATH"] = f"{folder}:{libraries}"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./run bench video_clips")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--split", choices=CASES, help="only this one")
    parser.add_argument(
        "--key-interval", type=int, default=250, help="250 is x264's default; UCF101 has 12"
    )
    options = parser.parse_args(arguments)
    root = harness.WORKLOADS / f"video-clips-{options.key_interval}"
    if not (root / "testlist01.txt").exists():
        make_videos(root, options.key_interval)
    with tempfile.TemporaryDirectory() as folder:
        share_ffmpeg(Path(folder))
        cases = {options.split: CASES[options.split]} if options.split else CASES
        bench_clips.compare(root, cases, options.threads, options.runs)
