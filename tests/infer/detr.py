"""facebook/detr-resnet-50: the live model, its export, and its own pipeline."""

import os

NAME = "facebook/detr-resnet-50"
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", DISABLE_SAFETENSORS_CONVERSION="1")


def load():
    """The model and its image processor."""
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    model = AutoModelForObjectDetection.from_pretrained(NAME).eval()
    return model, AutoImageProcessor.from_pretrained(NAME)


def export(model, processor, folder, size, with_mask=True):
    """Writes folder/model.onnx, and its configs. `size` is a side, or the height and width."""
    import torch

    class Exported(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, pixel_values, pixel_mask=None):
            found = self.model(pixel_values=pixel_values, pixel_mask=pixel_mask)
            return found.logits, found.pred_boxes

    model.config.save_pretrained(folder)
    processor.save_pretrained(folder)
    size = (size, size) if isinstance(size, int) else size
    inputs = {"pixel_values": torch.zeros(1, 3, *size)}
    if with_mask:
        inputs["pixel_mask"] = torch.ones(1, *size, dtype=torch.int64)
    torch.onnx.export(
        Exported().eval(),
        tuple(inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        output_names=["logits", "pred_boxes"],
        dynamo=False,
    )
    return folder / "model.onnx"


def own_pipeline(model, processor, file, **options):
    """A dict of arrays, named as our columns. `options` go to the processor."""
    import torch
    from PIL import Image

    image = Image.open(file).convert("RGB")
    with torch.no_grad():
        outputs = model(**processor(images=image, return_tensors="pt", **options))
    sizes = [(image.height, image.width)]
    (found,) = processor.post_process_object_detection(outputs, threshold=0, target_sizes=sizes)
    names = {"boxes": "boxes_xyxy", "labels": "category_ids", "scores": "scores"}
    return {names[name]: value.numpy() for name, value in found.items()}
