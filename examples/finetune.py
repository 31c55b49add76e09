"""Fine-tunes a torchvision detector on a COCO or YOLO dataset that has a train and a val split."""

import argparse
from pathlib import Path
from typing import Any

import boresight.torch
import torch
from torchvision.models import detection

import boresight

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", help="a data.yaml, or the dataset's folder")
parser.add_argument("--out", type=Path, default=Path("runs/finetune"))
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--size", type=int, default=512)
options = parser.parse_args()
size, epochs, device = options.size, options.epochs, "cuda" if torch.cuda.is_available() else "cpu"

train = boresight.ImageDataset(options.dataset, "train", size=size, mosaic=1.0)
train.change(from_epoch=epochs * 3 // 4, mosaic=0)
val = boresight.ImageDataset(options.dataset, "val", size=size)
loader, val_loader = (boresight.Loader(images, 8, tensors=True) for images in (train, val))

torch.manual_seed(0)
model = detection.fasterrcnn_mobilenet_v3_large_fpn(weights="COCO_V1", min_size=size, max_size=size)
model.roi_heads.box_predictor = detection.faster_rcnn.FastRCNNPredictor(1024, train.num_classes + 1)


def losses(model: Any, batch: Any) -> Any:  # Its boxes are in pixels, and label 0 is background.
    _, images, targets = batch
    wanted = [{"boxes": one["boxes"] * size, "labels": one["labels"] + 1} for one in targets]
    return model(images / 255, wanted)


def predict(model: Any, batch: Any) -> Any:
    ids, images, targets = batch
    found = [(one["boxes"] / size, one["scores"], one["labels"] - 1) for one in model(images / 255)]
    return [val.prediction(ids[i], targets[i], *found[i]) for i in range(len(ids))]


run = boresight.Run(options.out, epochs=epochs, config={"epochs": epochs, "size": size})
optimizer = torch.optim.AdamW(model.to(device).parameters(), lr=1e-4)
schedule = boresight.Schedule.cosine(epochs * len(loader), 0.05)
evaluation = boresight.torch.Evaluation(val_loader, predict, val.evaluator())
boresight.torch.fit(run, model, optimizer, loader, losses, evaluate=evaluation, scheduler=schedule)

found = boresight.Detections()
with torch.inference_mode():
    for ids, images, targets in val_loader:
        for one in predict(model.eval(), (ids, images.to(device), targets)):
            found.add(**one)
print(boresight.report(val.ground_truth, found, options.out / "report.html"))
