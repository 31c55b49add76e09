import pytest
from infer import tiny


@pytest.fixture(scope="session")
def cells(tmp_path_factory):
    return tiny.write_onnx(tmp_path_factory.mktemp("model") / "cells.onnx")


@pytest.fixture
def dataset(tmp_path):
    return tiny.write_dataset(tmp_path / "data")
