"""facebook/detr-resnet-50: the live model, its export, and its own pipeline."""

import os

NAME = "facebook/detr-resnet-50"
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", DISABLE_SAFETENSORS_CONVERSION="1")


def load():
    """The model and its image processor."""
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    model = AutoModelForObjectDetection.from_pretrained(NAME).eval()
    return model, AutoImageProcessor.from_pretrained(NAME)


def export(model, processor, folder, side):
    """Writes folder/model.onnx, which takes `pixel_values` and `pixel_mask`, and its configs."""
    import torch

    class Exported(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, pixel_values, pixel_mask):
            found = self.model(pixel_values=pixel_values, pixel_mask=pixel_mask)
            return found.logits, found.pred_boxes

    model.config.save_pretrained(folder)
    processor.save_pretrained(folder)
    torch.onnx.export(
        Exported().eval(),
        (torch.zeros(1, 3, side, side), torch.ones(1, side, side, dtype=torch.int64)),
        folder / "model.onnx",
        input_names=["pixel_values", "pixel_mask"],
        output_names=["logits", "pred_boxes"],
        dynamo=False,
    )
    return folder / "model.onnx"


def own_pipeline(model, processor, file, **options):
    """A dict of boxes, scores and labels. `options` go to the processor."""
    import torch
    from PIL import Image

    image = Image.open(file).convert("RGB")
    with torch.no_grad():
        outputs = model(**processor(images=image, return_tensors="pt", **options))
    sizes = [(image.height, image.width)]
    (found,) = processor.post_process_object_detection(outputs, threshold=0, target_sizes=sizes)
    return {name: value.numpy() for name, value in found.items()}
