import contextlib

import numpy as np
import pytest
from boresight._core import Precision
from boresight._quantize import make_quantizer
from quantize import traps
from support import shared

import boresight


def test_only_the_layers_left_in_int8_change_the_output(model, data):
    batch = boresight.Detector(model, **traps.SETTINGS).preprocess(data["calibrate"] / "100.png")
    with contextlib.closing(make_quantizer("mnn", model, 1)) as quantizer:
        names = [layer.name for layer in quantizer.calibrate([[batch], [batch]])]
        expected = quantizer.original.run(batch)["output"]
        assert (names, quantizer.methods) == (list(traps.layers()), ["EMA", "KL"])

        def error(method, int8):
            precisions = [Precision.INT8 if name in int8 else Precision.FLOAT for name in names]
            found = quantizer.open(quantizer.build(method, precisions)).run(batch)["output"]
            return np.abs(found - expected).max()

        for method in (0, 1):
            assert error(method, []) < 1e-5
            assert error(method, ["mix"]) > 0.5


@pytest.mark.heavy
def test_a_file_that_mnn_wrote_years_ago_is_quantized_or_refused_as_int8(tmp_path):
    photos = shared("data/train2017-calib50/images")
    options = {"preset": "ultraface", "calibrate": photos, "calibration_images": 6, "threads": 1}
    options |= {"min_score": 0.15, "max_drop": 0.05}
    out = tmp_path / "int8.mnn"
    report = boresight.quantize(shared("data/models/ultraface-slim-320.mnn"), out, **options)
    assert report["disagreement"] <= 0.2
    assert len(report["float_layers"]) < report["layers"] / 2
    assert out.stat().st_size < 0.6 * report["float"]["bytes"]
    for int8 in (out, shared("data/models/ultraface-slim-320-int8.mnn")):
        with pytest.raises(boresight.InvalidInput, match="int8 already"):
            boresight.quantize(int8, tmp_path / "again.mnn", **options)
