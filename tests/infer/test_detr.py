"""Against the pipelines of Hugging Face's transformers."""

import numpy as np
import pytest
from infer import detr
from infer.agreement import assert_same, found_by
from PIL import Image
from support import shared

from boresight import Detector

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore")]


def test_detr_resnet_50_finds_what_its_own_pipeline_does(tmp_path):
    files = sorted(shared("data/val2017-images/images").iterdir())[:2]
    try:
        model, processor = detr.load()
    except OSError as error:
        pytest.skip(f"{detr.NAME} cannot be downloaded: {error}")
    assert "detr, from its config.json; 91 classes; short side 800" in Detector(model).description
    size = {"shortest_edge": 256, "longest_edge": 360}
    detector = Detector(model, size=(256, 360), fit="shortest", min_score=0)
    resized = [tmp_path / f"{file.stem}.png" for file in files]
    for file, copy in zip(files, resized, strict=True):
        image = Image.open(file).convert("RGB")
        own = processor(images=image, size=size, return_tensors="pt")["pixel_values"].numpy()
        np.testing.assert_allclose(detector.preprocess(file), own, atol=2.1 / 57, rtol=0)
        image.resize(own.shape[:1:-1]).save(copy)
    # One level's difference in rounding can move an unsure box, so neither side resizes these.
    theirs = [detr.own_pipeline(model, processor, copy, size=size) for copy in resized]
    assert all(own["scores"].max() > 0.9 for own in theirs)
    assert_same(found_by(detector, resized), theirs, pixels=0.1, score=1e-3)
    assert detector.detections([]).categories[18] == "dog"


def small_model(kind):
    """With random weights, and the processor that goes with it."""
    import torch
    import transformers as hf

    torch.manual_seed(0)
    common = {"id2label": {0: "cat", 1: "dog", 2: "cow"}, "num_queries": 20, "d_model": 32}
    common |= {"decoder_layers": 2, "decoder_ffn_dim": 32}
    size = {"size": {"height": 64, "width": 96}}
    if kind == "rf_detr":
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        sizes |= {"patch_size": 8, "image_size": 64, "num_windows": 1, "out_indices": [1, 2]}
        backbone = hf.RfDetrDinov2Config(**sizes)
        config = hf.RfDetrConfig(backbone_config=backbone, group_detr=1, **common)
        return hf.RfDetrForObjectDetection(config), hf.RfDetrImageProcessor(**size)
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 16], "depths": [1, 1, 1, 1]}
    common["backbone_config"] = hf.RTDetrResNetConfig(**sizes, out_indices=[2, 3, 4])
    common |= {"encoder_in_channels": [16] * 3, "decoder_in_channels": [32] * 3}
    common |= {"encoder_hidden_dim": 32, "encoder_ffn_dim": 32, "initializer_range": 0.2}
    config = {"rt_detr": hf.RTDetrConfig, "d_fine": hf.DFineConfig}[kind](**common)
    return hf.AutoModelForObjectDetection.from_config(config), hf.RTDetrImageProcessor(**size)


@pytest.mark.parametrize("kind", ["rt_detr", "d_fine", "rf_detr"])
def test_the_sigmoid_family_live_and_exported(kind, tmp_path):
    import torch
    from transformers import AutoModelForObjectDetection

    model, processor = small_model(kind)
    for name, weights in model.named_parameters():  # Some heads start at zero, where all is a tie.
        if "bbox_embed" in name or "class_embed" in name:
            torch.nn.init.normal_(weights, std=0.1)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    model = AutoModelForObjectDetection.from_pretrained(tmp_path).eval()
    # Without antialiasing, as RF-DETR resizes, doubled pixels are halved exactly.
    coarse = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8))
    pixels = np.array(coarse.resize((96, 64), Image.Resampling.BICUBIC))
    files = [tmp_path / "a.png"]
    Image.fromarray(pixels.repeat(2, 1) if kind == "rf_detr" else pixels).save(files[0])
    theirs = [detr.own_pipeline(model, processor, files[0])]
    detector = Detector(model, min_score=0)
    assert "96 x 64 stretch" in detector.description
    assert_same(found_by(detector, files), theirs)
    if kind != "rt_detr":
        return
    exported = detr.export(model, processor, tmp_path / "exported", (64, 96), with_mask=False)
    assert_same(found_by(Detector(exported, min_score=0, threads=1), files), theirs)
