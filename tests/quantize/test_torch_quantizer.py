import contextlib
import copy
import random
import warnings

import pytest
import torch
from boresight._core import Precision
from boresight._quantize import make_quantizer
from boresight._quantize.torch_file import rebuild
from boresight._quantize.torch_int8 import Int8Layer
from quantize import traps
from support import FIXTURES
from torch import nn

import boresight

SETTINGS = traps.SETTINGS | {"size": 64}


def conv(name):
    weights, bias = map(torch.from_numpy, traps.layers()[name])
    layer = nn.Conv2d(weights.shape[1], len(weights), weights.shape[2], weights.shape[2])
    layer.load_state_dict({"weight": weights, "bias": bias})
    return layer


class Head(nn.Module):
    """Like YOLOX's, it branches on a shape."""

    def __init__(self):
        super().__init__()
        self.boxes, self.scores = conv("boxes"), conv("scores")
        self.register_buffer("grid", torch.from_numpy(traps.grid()))

    def forward(self, features):
        if features.shape[2] != 8:
            raise ValueError("the grid is for 64 x 64")
        rows = [(self.boxes(features) + self.grid) * 8, self.scores(features).sigmoid()]
        return torch.cat(rows, 1).flatten(2).transpose(1, 2)


class Traps(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(conv("stem"), nn.SiLU())
        self.narrow, self.loud = conv("narrow"), conv("loud")
        wide = nn.Sequential(conv("wide"), nn.BatchNorm2d(traps.WIDTH), nn.SiLU())
        self.body = nn.Sequential(conv("mix"), nn.ReLU(), wide)
        self.head = Head()

    def forward(self, images):
        features = self.stem(images)
        return self.head(self.body(torch.cat([self.narrow(features), self.loud(features)], 1)))


class UntraceableTraps(Traps):
    """It branches on values, which neither FX nor torch.export can follow."""

    def forward(self, images):
        return super().forward(images if images.max() > 1 else images * 255)


def quantize(model, out, data, **options):
    return boresight.quantize(model, out, **data | SETTINGS | {"threads": 1} | options)


def ap_of(model, data):
    detector = boresight.Detector(model, **SETTINGS)
    return detector.predict(data["images"], gt=data["gt"]).scores["AP"]


def int8_layers(model):
    """The activation that each has taken in."""
    return {n: m.activation[0] for n, m in model.named_modules() if isinstance(m, Int8Layer)}


def blank(model):
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model


@pytest.mark.parametrize("kind", [Traps, UntraceableTraps])
@pytest.mark.heavy
def test_the_harmful_layer_stays_in_float(data, tmp_path, kind):
    model, out = kind().train(), tmp_path / "int8.pt"
    report = quantize(model, out, data)
    assert report["float_layers"] == ["body.0"]
    assert report["runtime"].startswith(f"PyTorch {torch.__version__}")
    assert report["int8"]["bytes"] == out.stat().st_size < 0.7 * report["float"]["bytes"]
    assert model.training
    assert isinstance(model.body[2][1], nn.BatchNorm2d)

    int8 = boresight.load_int8(blank(kind()), out)
    assert type(int8) is kind
    assert len(int8_layers(int8)) == 6
    assert ap_of(int8, data) == report["int8"]["metrics"]["AP"] == pytest.approx(1)
    assert int8.get_submodule("body.2.0").weight.abs().max() <= 64


@pytest.mark.heavy
def test_replaced_activations_fuse_and_chosen_modules_stay_in_float(data, tmp_path):
    model, out, swap = Traps(), tmp_path / "int8.pt", {nn.SiLU: nn.ReLU}
    chosen = ["stem", "loud", model.narrow, model.body[0], Head]
    quantize(model, out, data, replace=swap, keep_float=chosen)
    assert isinstance(model.stem[1], nn.SiLU)
    int8 = boresight.load_int8(boresight.replace_modules(blank(Traps()), swap), out)
    assert int8_layers(int8) == {"body.2.0": "relu"}
    assert ap_of(int8, data) == pytest.approx(1)


@pytest.mark.heavy
def test_a_model_with_other_activations_cannot_load_the_file(data, tmp_path):
    quantize(Traps(), tmp_path / "int8.pt", data, replace={nn.SiLU: nn.ReLU}, keep_float="stem")
    with pytest.raises(boresight.InvalidInput, match="replace them first"):
        boresight.load_int8(Traps(), tmp_path / "int8.pt")


@pytest.mark.heavy
def test_what_a_replacement_costs_counts_against_the_budget(data, tmp_path):
    with pytest.raises(boresight.AccuracyLost, match="was not written") as caught:
        quantize(Traps(), tmp_path / "int8.pt", data, replace={nn.SiLU: nn.Softmax2d})
    assert caught.value.report["drop"] > 0.5
    assert any("replacing modules" in warning for warning in caught.value.report["warnings"])
    assert not (tmp_path / "int8.pt").exists()


def test_a_model_that_normalises_in_place_is_calibrated_and_timed_on_its_real_input(data, tmp_path):
    brightest = []

    class InPlace(Traps):
        def forward(self, images):
            brightest.append(images.max().item())
            return super().forward(images.div_(256) * 256)

    report = quantize(InPlace(), tmp_path / "int8.pt", data)
    assert report["int8"]["metrics"]["AP"] == pytest.approx(1)
    assert min(brightest) >= 200


def test_modules_are_replaced_at_any_depth_by_a_class_or_a_function():
    shared = nn.SiLU()
    deep = nn.ModuleDict({"a": nn.ModuleList([nn.Sequential(nn.LeakyReLU(0.2), shared)])})
    model = nn.Sequential(shared, deep, shared).eval()
    swaps = {nn.SiLU: nn.ReLU, nn.LeakyReLU: lambda old: nn.Sequential(old, nn.SiLU())}
    assert boresight.replace_modules(model, swaps) is model
    assert type(model[0]) is nn.ReLU
    assert model[0] is model[2] is deep["a"][0][1]
    assert [type(module) for module in deep["a"][0][0]] == [nn.LeakyReLU, nn.SiLU]
    assert not any(module.training for module in model.modules())
    with pytest.raises(boresight.InvalidInput, match="ReLU is None"):
        boresight.replace_modules(model, {nn.ReLU: lambda old: None})


def test_bad_arguments_and_files_are_explained(data, tmp_path):
    for options, message in [
        ({"device": "cuda"}, "onnxruntime on cpu, mnn on arm, torch on cpu"),
        ({"backend": "onnxruntime"}, "export the module to ONNX"),
        (
            {"keep_float": ["haed"]},
            "'haed', which matches no module.*stem, narrow, loud, body, head",
        ),
        ({"keep_float": [Traps]}, "no float convolution"),
    ]:
        with pytest.raises(boresight.InvalidInput, match=message):
            quantize(Traps(), tmp_path / "int8.pt", data, **options)
    (tmp_path / "cut.pt").write_bytes((FIXTURES / "int8_module_v1.pt").read_bytes()[:-100])
    with pytest.raises(boresight.InvalidInput, match=r"cut\.pt: this is no whole file"):
        boresight.load_int8(Traps(), tmp_path / "cut.pt")


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_version_loads_without_a_warning(data, version):
    with warnings.catch_warnings(action="error"):
        int8 = boresight.load_int8(blank(Traps()), FIXTURES / f"int8_module_v{version}.pt")
    assert ap_of(int8, data) == pytest.approx(1)


class Wired(nn.Module):
    """Blocks that may or may not fuse: the seed decides who else reads each step's output."""

    def __init__(self, seed):
        super().__init__()
        draw = random.Random(seed)
        shared = nn.SiLU()
        self.steps = nn.ModuleList([nn.Conv2d(3, 8, 3, 2, 1)])
        for _ in range(4):
            norm = nn.BatchNorm2d(8)
            norm.running_mean.normal_(0, 0.3)
            norm.running_var.uniform_(0.3, 2)
            activations = [shared, shared, nn.ReLU(), nn.ReLU6(), nn.Hardswish(), nn.Tanh()]
            self.steps += [norm] * draw.randrange(2) + draw.sample(activations, draw.randrange(2))
            self.steps.append(nn.Conv2d(8, 8, 3, 1, 1, groups=draw.choice([1, 8])))
        if draw.random() < 0.3:
            self.steps.append(self.steps[-1])
        self.tapped = [draw.random() < 0.2 for _ in self.steps]
        self.reads_weights = draw.random() < 0.3
        self.mlp = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))

    def forward(self, values):
        outputs = []
        for step, tapped in zip(self.steps, self.tapped, strict=True):
            values = step(values)
            outputs += [values] * tapped
        if self.reads_weights:
            outputs.append(self.steps[0].weight * 2)
        return [*outputs, self.mlp(values.permute(0, 2, 3, 1))]


@pytest.mark.heavy
def test_any_wiring_computes_what_the_float_model_does_at_any_size():
    fused = 0
    for seed in range(25):
        torch.manual_seed(seed)
        model, batch = Wired(seed).eval(), torch.randn(4, 3, 24, 24)
        with contextlib.closing(make_quantizer("torch", model, 1)) as quantizer:
            layers = quantizer.calibrate([[batch.numpy()]])
            file = quantizer.build(0, [Precision.INT8] * len(layers))
        assert len(layers) == 7 - model.reads_weights
        int8 = rebuild(model, file, "file")
        fused += sum(isinstance(module, nn.Identity) for module in int8.modules())
        for given in (batch, batch[:1, :, :12, :20]):
            for found, wanted in zip(int8(given), model(given), strict=True):
                assert (found - wanted).norm() < 0.05 * wanted.norm(), seed
        assert torch.equal(copy.deepcopy(int8)(batch)[-1], int8(batch)[-1])
    assert fused > 60
