"""What each runtime is told about devices and threads, as far as a machine without a GPU shows."""

import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from boresight._arrays import to_host
from boresight._backends import open_backend

import boresight
from boresight import _core, _mnn


def test_threads_follow_the_cpus_and_the_other_ranks(monkeypatch):
    cpus = _core.thread_count(0)
    assert _core.thread_count(256) == cpus <= len(os.sched_getaffinity(0))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(2 * os.cpu_count()))
    monkeypatch.setenv("WORLD_SIZE", str(2 * os.cpu_count()))
    assert (_core.thread_count(0), _core.thread_count(cpus)) == (1, cpus)
    monkeypatch.setenv("WORLD_SIZE", "1")
    assert _core.thread_count(0) == cpus


def test_cudas_libraries_are_preloaded_and_say_nothing_on_standard_output(
    cells, monkeypatch, capsys
):
    import onnxruntime

    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("preloaded"), raising=False)
    monkeypatch.setattr(_core, "OnnxBackend", lambda *arguments: None)
    for provider in ("cpu", "cuda:device_id=1", "TensorrtExecutionProvider"):
        open_backend(cells, provider=provider)
    assert tuple(capsys.readouterr()) == ("", "preloaded\n" * 2)


def test_a_provider_without_a_function_of_its_own_is_registered(cells):
    import onnxruntime

    if "AzureExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("this ONNX Runtime has no such provider")
    # It takes only nodes of its own, and this model has none.
    assert "(azure)" in open_backend(cells, provider="azure").description


def test_mnns_gpu_backends_get_no_thread_count(cells, monkeypatch):
    configs = []
    nn = SimpleNamespace(create_runtime_manager=configs.extend, load_module_from_file=None)
    monkeypatch.setitem(sys.modules, "MNN", SimpleNamespace(nn=nn))
    for provider in ("cpu", "opencl"):
        with pytest.raises(boresight.InvalidInput, match="cannot load"):
            _mnn.MnnBackend(cells, provider, threads=1)
    assert [config.get("numThread") for config in configs] == [1, None]


@pytest.mark.heavy
def test_the_devices_in_an_exported_graph_move_with_it(tmp_path):
    import torch

    class Shifted(torch.nn.Module):
        def forward(self, batch):
            return batch + torch.arange(4.0, device=batch.device)

    batch = torch.zeros(1, 3, 4, 4)
    torch.export.save(torch.export.export(Shifted(), (batch,)), tmp_path / "m.pt2")
    assert open_backend(tmp_path / "m.pt2", provider="meta").run(batch.numpy()).is_meta
    with pytest.raises(boresight.InvalidInput, match="cannot run on 'gpu'"):
        open_backend(tmp_path / "m.pt2", provider="gpu")


def test_an_array_on_a_gpu_is_asked_for_a_copy_on_the_host(monkeypatch):
    class OnGpu:
        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, *, dl_device=None, **options):
            assert dl_device == (1, 0)
            return np.arange(3.0).__dlpack__()

    from_dlpack = np.from_dlpack
    monkeypatch.setattr(np, "from_dlpack", lambda array: from_dlpack(array))  # As in NumPy 1.26.
    assert to_host(OnGpu(), "boxes").tolist() == [0, 1, 2]
