"""Small clip datasets in the published layouts."""

import numpy as np
from PIL import Image


def flat(level, size=(32, 24)):
    return Image.new("RGB", size, (level,) * 3)


def scene(number, size=(64, 48)):
    """Smooth colours with some sharp edges, different for each number."""
    random = np.random.default_rng(number)
    image = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8)).resize(size)
    image.paste(tuple(random.integers(0, 256, 3).tolist()), (10, 10, 30, 25))
    return image


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_ucf(root, videos, picture=scene, labels=lambda video, frame: "1 8 6 24 18\n", kind="jpg"):
    """`videos` maps CLASS/VIDEO to a number of frames. Frames whose labels are None are no keys."""
    keys = []
    for offset, (video, frames) in enumerate(videos.items()):
        (root / "rgb-images" / video).mkdir(parents=True)
        for frame in range(1, frames + 1):
            picture(100 * offset + frame).save(root / f"rgb-images/{video}/{frame:05}.{kind}")
            if (rows := labels(video, frame)) is not None:
                keys.append(f"labels/{video}/{frame:05}.txt")
                write(root / keys[-1], rows)
    for split in ("train", "test"):
        write(root / f"{split}list.txt", "\n".join(keys) + "\n")
    return root


def write_ava(root, rows, excluded="", videos=("-b", "a"), frames=250):
    """Frame n of each video is flat, of level n."""
    lines = ["original_vido_id video_id frame_id path labels"]
    for number, video in enumerate(videos):
        (root / "frames" / video).mkdir(parents=True)
        for frame in range(frames):
            path = f"{video}/{video}_{frame + 1:06}.png" if frame != 58 else f"{video}/odd.png"
            flat(frame + 1).save(root / "frames" / path)
            lines.append(f'{video} {number} {frame} {path} ""')
    folder = root / "annotations" / "ava_v2.2"
    for split in ("train", "val"):
        write(root / "frame_lists" / f"{split}.csv", "\n".join(lines) + "\n")
        write(folder / f"ava_{split}_v2.2.csv", rows)
        write(folder / f"ava_{split}_excluded_timestamps_v2.2.csv", excluded)
    return root


def levels(clip):
    """The levels of a clip of flat frames."""
    return clip[0, :, 0, 0].astype(int).tolist()
