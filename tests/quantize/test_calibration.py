import itertools

import av
import numpy as np
import pytest
import torch
from boresight._quantize.onnx_quantizer import OnnxQuantizer
from PIL import Image
from quantize import traps
from torch.utils.data import DataLoader

import boresight

NORMALIZED = {"mean": [103.5, 116.3, 123.7], "std": [57.4, 57.1, 58.4]}


class Caught(boresight.Error):
    pass


@pytest.fixture
def inputs_for(model, tmp_path, monkeypatch):
    """The images that the quantizer is given to calibrate on."""

    def catch(_, batches):
        raise Caught(np.concatenate([batch[0] for batch in batches]))

    def run(calibrate, **options):
        options = traps.SETTINGS | {"min_score": 0} | options
        with pytest.raises(Caught) as caught:
            boresight.quantize(model, tmp_path / "a.onnx", calibrate=calibrate, **options)
        return caught.value.args[0]

    monkeypatch.setattr(OnnxQuantizer, "calibrate", catch)
    return run


@pytest.mark.parametrize("settings", [{}, NORMALIZED])
def test_every_kind_of_batch_gives_the_network_what_inference_would(model, inputs_for, settings):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 64, 64, 3), np.uint8)
    detector = boresight.Detector(model, **traps.SETTINGS | settings)
    wanted = np.concatenate([detector.preprocess(image) for image in pixels])
    floats, planes = torch.from_numpy(wanted), torch.from_numpy(pixels).permute(0, 3, 1, 2)
    samples = [(image, {"boxes": torch.zeros(3, 4)}) for image in floats]
    for batches in [
        DataLoader(samples, batch_size=2),
        DataLoader(samples, batch_size=2, collate_fn=lambda some: tuple(zip(*some, strict=True))),
        DataLoader(samples, batch_size=2, collate_fn=list),
        DataLoader([{"masks": 0 * image, "img": image} for image in planes], batch_size=3),
        [{"pixel_values": floats.double(), "pixel_mask": torch.ones(5, 64, 64)}],
        [(list("abcde"), wanted, [{}] * 5)],
        iter(pixels),
        map(Image.fromarray, pixels),
        floats.requires_grad_(),
    ]:
        np.testing.assert_array_equal(inputs_for(batches, **settings), wanted)


def test_an_endless_stream_is_read_no_further_than_needed(inputs_for):
    shades = itertools.count()
    stream = (np.full((2, 30, 30, 3), shade, np.uint8) for shade in shades)
    assert inputs_for(stream, calibration_images=5)[:, 0, 0, 0].tolist() == [0, 0, 1, 1, 2]
    assert next(shades) == 3


def test_batches_that_would_mislead_are_refused(model, tmp_path):
    unit = np.random.default_rng(0).random((2, 3, 64, 64), np.float32)
    for batches, settings, message in [
        ([unit], {}, "to 1, but .* takes 0 to 255"),
        ([unit], NORMALIZED, "to 1, but .* takes -2.12 to 2.64"),
        ([255 * unit], NORMALIZED, "image 1: the values run from .* to 255"),
        ([unit - 200], {}, "image 1: the values run from -200"),
        ([unit * np.nan], {}, "image 1: it has the value nan"),
        ([unit[:, :, :0]], {}, "at least one pixel"),
        ([unit.astype(int)], {}, "batch 1 is int64"),
        ([unit[:, :1]], {}, r"batch 1 is ndarray \[2, 1, 64, 64\]"),
        ([{"photo": unit}], {}, "a dict of photo"),
        (["a.jpg"], {}, "batch 1 is str"),
        (iter([]), {}, "gave no image"),
        (7, {}, "a path or an iterable"),
    ]:
        with pytest.raises(boresight.InvalidInput, match=message):
            boresight.quantize(
                model, tmp_path / "a.onnx", calibrate=batches, **traps.SETTINGS | settings
            )
    assert not list(tmp_path.iterdir())


def write_video(path, shades):
    with av.open(path, "w") as file:
        stream = file.add_stream("ffv1", 25, width=64, height=64, pix_fmt="bgr0")
        for shade in shades:
            frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), shade, np.uint8), "rgb24")
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def test_a_video_gives_frames_from_its_whole_length(inputs_for, tmp_path):
    video = write_video(tmp_path / "clip.mkv", range(40))
    for source in (video, str(video), boresight.Video(video)):
        shades = inputs_for(source, calibration_images=4)[:, 0, 0, 0]
        assert sorted(shades) == [5, 15, 25, 35]
    assert sorted(inputs_for(video)[:, 0, 0, 0]) == list(range(40))


def test_a_video_that_is_cut_short_is_used_with_a_note(model, tmp_path):
    video = write_video(tmp_path / "clip.mkv", range(40))
    options = traps.SETTINGS | {"calibrate": video, "min_score": 0, "time_limit": 1e-9}
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    report = boresight.quantize(model, tmp_path / "a.onnx", **options)
    assert 0 < report["calibration_images"] < 40
    assert any("clip.mkv" in note for note in report["notes"])
    video.write_text("no video")
    with pytest.raises(boresight.InvalidInput, match=r"clip\.mkv"):
        boresight.quantize(model, tmp_path / "a.onnx", **options)
