import contextlib
import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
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


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_is_applied(tmp_path, suffix, orientation):
    path = tmp_path / f"a.{suffix}"
    exif = Image.Exif()
    exif[0x112], exif[0x10E] = orientation, "a long description " * 500
    Image.fromarray(picture()).save(path, exif=exif)
    expected = by_pillow(io.BytesIO(path.read_bytes()))
    assert np.array_equal(boresight.read_image(path), expected)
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
        ("RGB", "webp", {}),
        ("RGBA", "webp", {}),
        ("RGBA", "webp", {"lossless": True, "exact": True}),
        *((mode, "bmp", {}) for mode in ("1", "L", "P", "RGB", "RGBA")),
        *((mode, "tif", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        ("1", "tif", {"compression": "group4"}),
        ("RGB", "tif", {"big_tiff": True}),
        *(
            ("RGB", "tif", {"compression": name})
            for name in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg", "lzma", "zstd")
        ),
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
    path = path.rename(tmp_path / "misnamed.jpg")
    assert np.array_equal(boresight.read_image(path), by_pillow(path))
    assert boresight.read_image_size(path) == (37, 22)


def bmp(bits, data, *, compression=0, height=3, extra=b"", os2=False):
    """Five pixels wide. Pillow reads these kinds, but writes none."""
    info = struct.pack("<IiiHHI20x", 40, 5, height, 1, bits, compression)
    info = (struct.pack("<IHHHH", 12, 5, height, 1, bits) if os2 else info) + extra
    return b"BM" + struct.pack("<I4xI", 14 + len(info + data), 14 + len(info)) + info + data


NOISE = np.random.default_rng(3).bytes(1024)
BMPS = {
    "top down": bmp(24, NOISE[:48], height=-3),
    "555": bmp(16, NOISE[:36]),
    "565": bmp(16, NOISE[:36], compression=3, extra=struct.pack("<3I", 0xF800, 0x7E0, 0x1F)),
    "xbgr": bmp(
        32, NOISE[:60], compression=3, extra=struct.pack("<3I", 255 << 24, 255 << 16, 255 << 8)
    ),
    "4 bits": bmp(4, NOISE[:12], extra=NOISE[:64]),
    "os/2": bmp(8, NOISE[:24], extra=NOISE[:768], os2=True),
    "runs of 8": bmp(
        8,
        bytes.fromhex("0507 0000 0003010203000209 0000 0401 0102 0001"),
        compression=1,
        extra=NOISE,
    ),
    "runs of 4": bmp(
        4, bytes.fromhex("0527 0000 00041234 0190 0000 05ab 0001"), compression=2, extra=NOISE[:64]
    ),
}


@pytest.mark.parametrize("kind", BMPS)
def test_the_rarer_kinds_of_bmp_equal_pillows(tmp_path, kind):
    (tmp_path / "a.bmp").write_bytes(BMPS[kind])
    assert np.array_equal(boresight.read_image(tmp_path / "a.bmp"), by_pillow(tmp_path / "a.bmp"))


def test_tiffs_as_scientific_tools_write_them(tmp_path):
    path, pixels = tmp_path / "a.tif", picture(70, 50)
    tifffile.imwrite(path, pixels, tile=(16, 32), byteorder=">", compression="zlib")
    assert np.array_equal(boresight.read_image(path), pixels)
    tifffile.imwrite(path, pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    assert np.array_equal(boresight.read_image(path), pixels)
    tifffile.imwrite(path, pixels.astype(np.uint16) * 257, photometric="rgb")
    assert np.array_equal(boresight.read_image(path), pixels)
    tifffile.imwrite(path, pixels[..., 0].astype(np.uint16) << 8 | 255)
    assert np.array_equal(boresight.read_image(path), pixels[..., [0, 0, 0]])
    for dtype in (np.float32, np.int16):
        tifffile.imwrite(path, pixels[..., 0].astype(dtype))
        assert boresight.read_image_size(path) == (70, 50)
        with pytest.raises(boresight.InvalidInput, match=r"a\.tif: .*signed or floating"):
            boresight.read_image(path)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("webp", {}), ("bmp", {}), ("tif", {}), ("tif", {"compression": "jpeg"})],
)
def test_a_file_cut_anywhere_is_refused_and_damage_never_crashes(tmp_path, capfd, suffix, options):
    path, random = tmp_path / f"a.{suffix}", np.random.default_rng(4)
    Image.fromarray(picture(40)).save(path, **options)
    whole = path.read_bytes()
    for length in range(0, len(whole) * 3 // 4, 23):
        path.write_bytes(whole[:length])
        with pytest.raises(boresight.InvalidInput, match=rf"a\.{suffix}: "):
            boresight.read_image(path)
    for _ in range(100):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(-150, 150, 2)] = random.integers(0, 256, 2)
        path.write_bytes(damaged)
        with contextlib.suppress(boresight.InvalidInput):
            assert boresight.read_image(path).shape[1::-1] == boresight.read_image_size(path)
    assert capfd.readouterr() == ("", "")


def test_other_picture_formats_are_named(tmp_path):
    path, image = tmp_path / "a.jpg", Image.fromarray(picture())
    for kind, name in [
        ("GIF", "GIF"),
        ("AVIF", "AVIF"),
        ("JPEG2000", "JPEG 2000"),
        ("PPM", "Netpbm"),
    ]:
        image.save(path, kind)
        with pytest.raises(boresight.InvalidInput, match=rf"a\.jpg: {name} images cannot be read"):
            boresight.read_image_size(path)
    image.save(path, "WEBP", save_all=True, append_images=[image.rotate(180)])
    with pytest.raises(boresight.InvalidInput, match="is an animation"):
        boresight.read_image(path)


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
        (b"<html>", "not a JPEG, PNG, WebP, BMP or TIFF"),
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
