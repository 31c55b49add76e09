"""Random sequences in MOTChallenge's files, and TrackEval as their oracle.

`PYTHONPATH=tests python -m protocols.tracking` writes tests/fixtures/protocols/mot from seed 0.
"""

import json

import numpy as np
from protocols.samples import write
from support import FIXTURES

import boresight

BENCHMARKS = {"mot": "MOT17", "mot15": "MOT15", "mot20": "MOT20"}


def random_sequence(random, frames, classes):
    """Rows of both files. The grid is coarse and some tracks are doubled, so ties abound."""
    objects, tracks = [], []
    jitter = random.choice([0, 0, 0.3])
    numbers = iter(random.permutation(2000).tolist())
    for person in range(1, random.integers(3, 12)):
        start, end = sorted(random.integers(1, frames + 1, 2)) if person > 1 else (1, frames)
        kind = int(random.choice(classes)) if person > 1 else classes[0]
        flag = int(person == 1 or random.random() < 0.8)
        box = np.r_[random.integers(0, 5, 2), random.choice([2, 4, 4, 6], 2)] * 4
        ids = [next(numbers) for _ in range(random.choice([0, 1, 1, 1, 2]) if person > 1 else 1)]
        for frame in range(start, end + 1):
            box[:2] += random.choice([0, 0, 0, -4, 4], 2)
            if random.random() < 0.9 or frame == start:
                objects.append([frame, person, *box.tolist(), flag, kind, 1])
            seen = box + random.choice([0, 0, 0, 0, 4], 4) + random.normal(0, jitter, 4).round(2)
            for place in range(len(ids)):
                ids[place] = next(numbers) if random.random() < 0.1 else ids[place]
                if random.random() < 0.85 or frame == start:
                    tracks.append([frame, ids[place], *seen.tolist(), 1, kind, -1, -1])
    return [[rows[i] for i in random.permutation(len(rows))] for rows in (objects, tracks)]


def random_sequences(seed, classes=(1, 1, 1, 1, 2, 3, 6, 7, 8, 12)):
    """By name: the length, the objects and the tracks. The tracks have their objects' classes."""
    random = np.random.default_rng(seed)
    lengths = {name: int(random.integers(4, 14)) for name in ("a-1", "b_2")}
    return {name: (n, *random_sequence(random, n, classes)) for name, n in lengths.items()}


def write_sequences(folder, sequences, track_classes=False):
    for name, (length, objects, tracks) in sequences.items():
        write(folder / "gt" / name / "gt" / "gt.txt", objects, ",")
        (folder / "gt" / name / "seqinfo.ini").write_text(f"[Sequence]\nseqLength={length}\n")
        rows = tracks if track_classes else [[*row[:7], -1, -1, -1] for row in tracks]
        write(folder / "tracks" / f"{name}.txt", rows, ",")
    return folder / "gt", folder / "tracks"


def as_arrays(sequences, track_classes=False):
    """A GroundTruth, and add()'s keywords for each frame."""
    truth, found = boresight.GroundTruth(), {}
    for name, (length, objects, tracks) in sequences.items():
        for frame in range(1, length + 1):
            true, seen = (
                np.array([row[:8] for row in rows if row[0] == frame], float).reshape(-1, 8)
                for rows in (objects, tracks)
            )
            truth.add(
                f"{name}_{frame}",
                boxes_xywh=true[:, 2:6],
                category_ids=true[:, 7].astype(int),
                track_ids=true[:, 1].astype(int),
                ignore=true[:, 6] == 0,
            )
            found[f"{name}_{frame}"] = {
                "boxes_xywh": seen[:, 2:6],
                "scores": seen[:, 6],
                "track_ids": seen[:, 1].astype(int),
                "category_ids": seen[:, 7].astype(int) if track_classes else None,
            }
    return truth, found


class TrackEval:
    """Its results are lists with an entry for each of its families of metrics."""

    def __init__(self, threshold=0.5):
        from trackeval import metrics

        options = {"THRESHOLD": threshold, "PRINT_CONFIG": False}
        self.families = [
            metrics.HOTA(),
            metrics.CLEAR(dict(options)),
            metrics.Identity(dict(options)),
            metrics.Count(),
        ]

    def sequences(self, folder, protocol, preprocess=True):
        from trackeval.datasets import MotChallenge2DBox

        names = sorted(path.name for path in (folder / "gt").iterdir())
        dataset = MotChallenge2DBox(
            {
                "GT_FOLDER": str(folder / "gt"),
                "TRACKERS_FOLDER": str(folder),
                "TRACKERS_TO_EVAL": ["tracks"],
                "TRACKER_SUB_FOLDER": "",
                "SKIP_SPLIT_FOL": True,
                "SEQ_INFO": dict.fromkeys(names),
                "BENCHMARK": BENCHMARKS[protocol],
                "DO_PREPROC": preprocess,
                "PRINT_CONFIG": False,
            }
        )
        results = {}
        for name in names:
            raw = dataset.get_raw_seq_data("tracks", name)
            data = dataset.get_preprocessed_seq_data(raw, "pedestrian")
            results[name] = [family.eval_sequence(data) for family in self.families]
        return results

    def combine(self, results, method="combine_sequences"):
        return [
            getattr(family, method)({name: result[place] for name, result in results.items()})
            for place, family in enumerate(self.families)
        ]

    @staticmethod
    def metrics(result):
        unreported = {"HOTA_TP", "HOTA_FN", "HOTA_FP", "MOTP_sum", "CLR_Frames"}
        values = {name: value for family in result for name, value in family.items()}
        return {name: float(np.mean(values[name])) for name in values if name not in unreported}


if __name__ == "__main__":
    fixture = FIXTURES / "protocols" / "mot"
    write_sequences(fixture, random_sequences(0))
    oracle = TrackEval()
    expected = {p: oracle.metrics(oracle.combine(oracle.sequences(fixture, p))) for p in BENCHMARKS}
    (fixture / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
