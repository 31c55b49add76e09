"""One small scene, written as COCO, YOLO or Pascal VOC."""

import json
from xml.sax.saxutils import escape

import numpy as np
from coco_reference import reference, write_pair
from PIL import Image
from support import FIXTURES

import boresight

NAMES = {3: "écrou", 7: "bolt & washer"}  # Not in alphabetical order.
SIZE = np.array([512, 256])  # Powers of two, so that fractions are exact.


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


class Dataset:
    def __init__(self, root):
        self.root = root
        case = FIXTURES / "cases" / "baseline_bbox"
        self.truth = json.loads((case.with_name("baseline_segm") / "gt.json").read_text())
        self.results = json.loads((case / "dt.json").read_text())
        self.stems = {1: "000001", 2: "图 2.b", 3: "c", 4: "background"}
        self.truth["images"] = [
            {"id": i, "width": 512, "height": 256, "file_name": f"val/{stem}.jpg"}
            for i, stem in self.stems.items()
        ]
        self.truth["categories"] = [{"id": i, "name": name} for i, name in NAMES.items()]
        self.results.append(self.results[0] | {"image_id": 4, "score": 0.99})
        for record in self.truth["annotations"] + self.results:
            record["category_id"] = list(NAMES)[record["category_id"] - 1]
            record["area"] = record["bbox"][2] * record["bbox"][3]
        self.gt, self.dt = write_pair(root, self.truth, self.results)
        self.expected = reference(self.gt, self.dt)["stats"]

    def by_stem(self, records):
        for image_id, stem in self.stems.items():
            yield stem, [record for record in records if record["image_id"] == image_id]

    def yolo(
        self,
        folder,
        records,
        style=lambda rows: "".join(" ".join(r) + "\n" for r in rows),
        suffix=".txt",
        shape=None,
    ):
        for stem, own in self.by_stem(records):
            rows = []
            for record in own:
                corner, size = np.reshape(record["bbox"], (2, 2))
                numbers = shape(record) if shape else [*(corner + size / 2) / SIZE, *size / SIZE]
                score = [record["score"]] if "score" in record else []
                rows.append(
                    [str(v) for v in [list(NAMES).index(record["category_id"]), *numbers, *score]]
                )
            if rows:
                save(self.root / folder / (stem + suffix), style(rows))
        return self.root / folder

    def yolo_truth(self, **options):
        (self.root / "set/images/val").mkdir(parents=True)
        for stem in self.stems.values():
            (picture := self.root / f"set/images/val/{stem}.JPG").parent.mkdir(exist_ok=True)
            Image.new("RGB", tuple(SIZE)).save(picture)
        names = "".join(f"  {i}: {name}\n" for i, name in enumerate(NAMES.values()))
        save(
            self.root / "set/data.yaml", f"path: /moved/away\nval: images/val # 4\nnames:\n{names}"
        )
        return self.yolo("set/labels/val", self.truth["annotations"], **options)

    def voc(self, folder, records, style=str, suffix=".xml"):
        for stem, own in self.by_stem(records):
            text = "<annotation>\n<size><width>512</width><height>256</height></size>\n"
            for record in own:
                x, y, w, h = record["bbox"]
                text += f"<object><name> {escape(NAMES[record['category_id']])} </name>"
                text += "<part><name>head</name><bndbox><xmin>0</xmin></bndbox></part>"
                text += f"<score>{record['score']}</score>" if "score" in record else ""
                text += f"<bndbox><ymax>{y + h}</ymax><xmin>{x}.0</xmin><ymin>{y}</ymin>"
                text += f"<xmax>{x + w}</xmax></bndbox></object>\n"
            save(self.root / folder / (stem + suffix), style(text + "</annotation>\n"))
        return self.root / folder

    def check(self, truth, results, **settings):
        scores = boresight.evaluate(truth, results, **settings)
        np.testing.assert_allclose(scores.stats, self.expected, rtol=0, atol=1e-15)
        return scores
