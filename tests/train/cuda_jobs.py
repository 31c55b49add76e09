"""The jobs that test_cuda.py starts: cuda_jobs.py NAME FOLDER."""

import contextlib
import sys
from pathlib import Path

import boresight.torch
import torch
import torch.distributed as dist
from boresight._saved.tensors import pack
from torch.utils.data import DataLoader
from train import test_sharded, toy

import boresight


def train(folder, world, device, stop=None, precision=None, on_step=lambda: None):
    torch.manual_seed(0)
    model = toy.network().to(device)
    ema = boresight.torch.Ema(model, 0.9, 0)
    data = toy.Noisy(16)
    run = boresight.Run(folder, communicator=world, epochs=3, log_every=3)
    run.add_hook(lambda event: run.interrupt() if event.step == stop else None, on="step_end")

    def step(model, batch):
        on_step()
        return (model(batch[0]) - batch[0][:, :5] / 5).float().square().mean()

    with contextlib.suppress(SystemExit):
        boresight.torch.fit(
            run,
            model,
            torch.optim.AdamW(model.parameters(), 0.01),
            DataLoader(data, 4, sampler=boresight.DistributedSampler(data)),
            step,
            evaluate=lambda model: {"loss": model(torch.ones(2, 6, device=device)).abs().mean()},
            ema=ema,
            precision=precision,
        )
    return model.state_dict(), ema.state_dict()


def resume(folder):
    world = boresight.torch.init_distributed()
    device = world.device
    if world.size == 1 and device.type == "cuda":  # If there are several, not the current one.
        device = torch.device("cuda", torch.cuda.device_count() - 1)
    for number, precision in enumerate([None, torch.float16, torch.bfloat16]):
        whole = train(folder / f"whole{number}", world, device, None, precision)
        train(folder / str(number), world, device, 3, precision)
        # Dropout would make these differ widely if the device's generator were not restored.
        resumed = train(folder / str(number), world, device, None, precision)
        torch.testing.assert_close(resumed, whole, rtol=1e-3, atol=1e-4)


def pinned(folder):
    weights = {"a": torch.rand(999, 77, device="cuda").T, "b": torch.rand(5, device="cuda").half()}
    *_, data, lent = pack("a", weights["a"])
    assert lent and torch.from_numpy(data).is_pinned()
    expected = {key: one.cpu() for key, one in weights.items()}
    with boresight.CheckpointStore(folder / "store") as store:
        store.save({"model": weights}, 1)
        for tensor in weights.values():
            tensor.zero_()
    torch.testing.assert_close(boresight.Checkpoint(folder / "store").load("model"), expected)


def own_group(folder):
    dist.init_process_group()
    world = boresight.torch.init_distributed()
    assert world.device == torch.device("cuda", world.rank)
    train(folder / "run", world, world.device)


def sharded(folder):
    world = boresight.torch.init_distributed()
    for kind in ("fsdp", "zero"):
        for name, stop in [("whole", None), ("run", 3), ("run", None)]:
            test_sharded.train(folder / kind / name, world, kind, stop)
        resumed, whole = (test_sharded.saved(folder / kind / name) for name in ("run", "whole"))
        torch.testing.assert_close(resumed, whole)


def out_of_memory(folder):
    world = boresight.torch.init_distributed()

    def allocate():
        return torch.empty(2**46 if world.rank == 1 else 1, dtype=torch.uint8, device=world.device)

    train(folder / "run", world, world.device, on_step=allocate)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
