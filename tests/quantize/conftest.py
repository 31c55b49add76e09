import pytest
from quantize import traps


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return traps.write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return traps.write_onnx(tmp_path_factory.mktemp("model") / "traps.onnx")
