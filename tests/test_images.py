import io
import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from support import shared

import boresight
from boresight import _core


def picture(width=37, height=22, channels=3, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)
    return coarse[np.arange(height) // 3][:, np.arange(width) // 3].copy()


def by_pillow(path):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_is_applied(tmp_path, suffix, orientation):
    path = tmp_path / f"a.{suffix}"
    exif = Image.Exif()
    exif[0x112], exif[0x10E] = orientation, "a long description " * 500
    Image.fromarray(picture()).save(path, exif=exif)
    assert np.array_equal(boresight.read_image(path), by_pillow(path))
    assert boresight.read_image_size(path) == ((37, 22) if orientation < 5 else (22, 37))


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize(
    ("mode", "suffix", "options"),
    [
        ("L", "jpg", {}),
        ("RGB", "jpg", {"progressive": True}),
        ("RGB", "jpg", {"subsampling": "4:2:2"}),
        ("RGB", "jpg", {"keep_rgb": True}),
        ("CMYK", "jpg", {}),
        ("YCCK", "jpg", {}),
        ("1", "png", {}),
        ("L", "png", {}),
        ("LA", "png", {}),
        ("P", "png", {}),
        ("P", "png", {"transparency": bytes(range(200))}),
        ("RGB", "png", {"transparency": (0, 0, 0)}),
        ("RGBA", "png", {}),
    ],
)
def test_every_kind_of_pixel_becomes_pillows_rgb(tmp_path, mode, suffix, options):
    path = tmp_path / f"a.{suffix}"
    if mode in ("CMYK", "YCCK"):
        image = Image.frombytes("CMYK", (37, 22), picture(channels=4).tobytes())
    else:
        image = Image.fromarray(picture(channels=4)).convert(mode)
    image.save(path, **options)
    if mode == "YCCK":  # Pillow writes none, but one byte of Adobe's marker declares it.
        data = bytearray(path.read_bytes())
        data[data.index(b"Adobe") + 11] = 2
        path.write_bytes(data)
    assert np.array_equal(boresight.read_image(path), by_pillow(path))


@pytest.mark.parametrize(("kind", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_sixteen_bit_interlaced_pngs_keep_the_high_byte(tmp_path, kind, channels):
    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + zlib.crc32(name + data).to_bytes(4)

    values = np.random.default_rng(1).integers(0, 65536, (9, 10, channels)).astype(">u2")
    passes = ["0088", "0488", "4084", "0244", "2042", "0122", "1021"]  # Top, left and their steps.
    rows = [row for p in passes for row in values[int(p[0]) :: int(p[2]), int(p[1]) :: int(p[3])]]
    (tmp_path / "a.png").write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 10, 9, 16, kind, 0, 0, 1))
        + chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)))
        + chunk(b"IEND", b"")
    )
    expected = values[..., [0, 1, 2] if channels > 2 else [0, 0, 0]] >> 8
    assert np.array_equal(boresight.read_image(tmp_path / "a.png"), expected)


def test_real_photographs_equal_pillows():
    paths = sorted(shared("data/val2017-images").rglob("*.jpg"))[::8]
    assert paths
    for path in paths:
        expected = by_pillow(path)
        assert np.array_equal(boresight.read_image(path), expected)
        assert boresight.read_image_size(path) == expected.shape[1::-1]


def test_bad_files_are_named_and_nothing_is_printed(tmp_path, capfd):
    whole = _core.encode_jpeg(picture(200, 200))
    huge = bytearray(whole)
    huge[whole.index(b"\xff\xc0") + 5 : whole.index(b"\xff\xc0") + 9] = b"\x7f\xff\x7f\xff"
    for content, message in [
        (whole[: len(whole) // 2], "truncated"),
        (whole[: len(whole) // 2] + b"\xff\xd9", "premature end"),
        (huge, "cannot hold 32767 x 32767"),
        (b"", "empty"),
        (b"<html>", "not a JPEG or PNG"),
    ]:
        (tmp_path / "bad.jpg").write_bytes(content)
        with pytest.raises(boresight.InvalidInput, match=rf"bad\.jpg: .*{message}"):
            boresight.read_image(tmp_path / "bad.jpg")
    with pytest.raises(FileNotFoundError, match=r"absent\.jpg"):
        boresight.read_image_size(tmp_path / "absent.jpg")
    assert capfd.readouterr() == ("", "")


def test_pillow_reads_what_we_encode():
    image = picture(300, 200)
    assert np.array_equal(by_pillow(io.BytesIO(_core.encode_png(image))), image)
    reference = io.BytesIO()
    Image.fromarray(image).save(reference, "JPEG", quality=95)
    assert np.array_equal(by_pillow(io.BytesIO(_core.encode_jpeg(image, 95))), by_pillow(reference))


def test_resizing_agrees_with_pillow_and_pytorch():
    random = np.random.default_rng(2)
    for seed in range(60):
        image = picture(*random.integers(1, 300, 2), seed=seed)
        width, height = random.integers(1, 200, 2).tolist()
        # In two steps, as Pillow 13 picks the order of its passes by the sizes.
        across = Image.fromarray(image).resize((width, len(image)))
        bicubic = np.asarray(across.resize((width, height)))
        errors = difference(_core.resize_image(image, width, height, bicubic=True), bicubic)
        assert errors.max() <= 2 and errors.mean() < 0.05
        planes = torch.from_numpy(image).permute(2, 0, 1)[None].double()
        exact = torch.nn.functional.interpolate(planes, (height, width), mode="bilinear")
        ours = _core.resize_image(image, width, height)
        assert difference(ours, exact[0].permute(1, 2, 0).numpy()).max() < 0.52
