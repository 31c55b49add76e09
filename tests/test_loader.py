import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from clip_folders import write_ucf
from torch.utils.data import DataLoader

import boresight
from boresight import ClipDataset, Loader

SMALL = {"clip_length": 3, "size": 16}


@pytest.fixture
def root(tmp_path):
    return write_ucf(tmp_path, {"A/v": 7, "B/v": 4})


def contents(batches):
    return [
        (ids, np.asarray(pixels).tobytes(), [target["boxes"].tolist() for target in targets])
        for ids, pixels, targets in batches
    ]


def ids_of(batches):
    return [frame_id for ids, _, _ in batches for frame_id in ids]


def test_batches_depend_on_the_seed_and_epoch_but_not_the_threads(root):
    clips = ClipDataset.ucf24(root, **SMALL)
    loader = Loader(clips, batch_size=4, threads=1, seed=5)
    epochs = [contents(loader), contents(loader)]
    assert [len(ids) for ids, _, _ in epochs[0]] == [4, 4, 3] and len(loader) == 3
    assert sorted(ids_of(epochs[0])) == clips.frame_ids != ids_of(epochs[0]) != ids_of(epochs[1])
    for threads in (0, 8):
        loader = Loader(clips, 4, threads=threads, seed=5)
        assert [contents(loader), contents(loader)] == epochs
    assert contents(Loader(clips, 4, seed=5, drop_last=True)) == epochs[0][:2]
    assert contents(Loader(clips, 4, seed=6)) != epochs[0]


def test_epochs_and_repeated_samples_are_augmented_differently(root):
    clips = ClipDataset.ucf24(root, **SMALL)
    sampler = boresight.UniformSampler([0] * 10 + [1], 8)
    loader = Loader(clips, sampler=sampler)
    repeats = [
        pixels for _ in range(2) for ids, pixels, _ in contents(loader) if "B_v_00004" in ids
    ]
    assert len(set(repeats)) == 8
    sampler.set_labels([1] + [0] * 10)
    assert ids_of(loader).count("A_v_00001") == 4


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize(("workers", "start"), [(0, None), (1, "spawn"), (8, "fork")])
def test_pytorchs_dataloader_gives_the_same_batches(root, workers, start):
    clips = ClipDataset.ucf24(root, **SMALL)
    ours = Loader(clips, 2, seed=1, tensors=True)
    expected = [contents(ours), contents(ours)]
    running = iter(ours)  # Workers are forked while our threads run.
    next(running)
    theirs = DataLoader(
        clips,
        2,
        sampler=boresight.RandomSampler(clips, seed=1),
        collate_fn=clips.collate,
        num_workers=workers,
        multiprocessing_context=start,
        persistent_workers=workers > 0,
    )
    assert [contents(theirs), contents(theirs)] == expected


def test_workers_and_epochs_differ_under_pytorchs_own_sampler(root):
    clips = ClipDataset.ucf24(root, **SMALL)
    loader = DataLoader(clips, sampler=[0] * 4, collate_fn=clips.collate, num_workers=2)
    assert len({pixels for _ in range(2) for _, pixels, _ in contents(loader)}) == 8


def test_resuming_decodes_no_finished_sample(root):
    loader = Loader(ClipDataset.ucf24(root, clip_length=1, size=8), 4)
    loader.set_epoch(3)
    whole = contents(loader)
    for frame_id in ids_of(whole[:2]):
        (root / "rgb-images" / f"{frame_id.replace('_', '/')}.jpg").unlink()
    loader.set_epoch(3, start=2)
    assert contents(loader) == whole[2:]
    loader.sampler.set_epoch(3, start=8)
    assert contents(loader) == whole[2:]
    loader.set_epoch(3, start=3)
    assert contents(loader) == []


@pytest.mark.parametrize("world_size", [1, 2, 3, 16])
def test_ranks_train_in_step_and_evaluate_each_clip_once(root, world_size):
    def shards(split):
        clips = ClipDataset.ucf24(root, split, **SMALL)
        return [ids_of(Loader(clips, 2, rank=r, world_size=world_size)) for r in range(world_size)]

    every = ClipDataset.ucf24(root).frame_ids
    assert {len(shard) for shard in shards("train")} == {-(-11 // world_size)}
    assert {frame_id for shard in shards("train") for frame_id in shard} == set(every)
    assert [frame_id for shard in shards("test") for frame_id in shard] == every


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
def test_batches_are_written_where_they_stay(root, dtype):
    clips = ClipDataset.ucf24(root, "test", dtype=dtype, **SMALL)
    expected = np.stack([clip for _, clip, _ in clips])
    kept = [pixels for _, pixels, _ in Loader(clips, 1)]  # Held batches are never reused.
    assert np.array_equal(np.concatenate(kept), expected) and not kept[0].flags.owndata
    assert torch.from_dlpack(kept[0]).data_ptr() == kept[0].ctypes.data

    given = []

    def allocate(shape, kind):
        given.append(torch.empty(shape, dtype=getattr(torch, kind.name)))
        return given[-1]

    batches = [pixels for _, pixels, _ in Loader(clips, 4, allocate=allocate, tensors=True)]
    assert all(a is b and a.dtype == dtype for a, b in zip(batches, given, strict=True))
    assert np.array_equal(torch.cat(batches), expected)


@pytest.mark.filterwarnings("ignore:pin_memory has no effect")
def test_pinned_batches_are_tensors(root):
    clips = ClipDataset.ucf24(root, **SMALL)
    batches = list(Loader(clips, 4, pin_memory=True))
    assert batches[0][1].is_pinned() == torch.cuda.is_available()
    assert contents(batches) == contents(Loader(clips, 4))


def test_a_damaged_frame_is_an_error_unless_skipping_is_on(root):
    path = root / "rgb-images/A/v/00004.jpg"
    path.write_bytes(path.read_bytes()[:-100])
    train, test = (ClipDataset.ucf24(root, split, **SMALL) for split in ("train", "test"))
    damaged = ["A_v_00004", "A_v_00005", "A_v_00006"]
    with pytest.raises(boresight.InvalidInput, match=r"00004\.jpg: .*truncated"):
        list(Loader(train, 2))

    with pytest.warns(UserWarning, match=r"Skipped the clip .*00004\.jpg"):
        loaders = [Loader(train, 2, threads=threads, skip_damaged=True) for threads in (1, 5)]
        batches = contents(loaders[0])
        assert contents(loaders[1]) == batches
    assert len(ids_of(batches)) == 11 and not set(ids_of(batches)) & set(damaged)
    assert {frame_id for frame_id, _ in loaders[0].skipped} == set(damaged)

    loader = Loader(test, 2, skip_damaged=True, allocate=np.empty)
    with pytest.warns(UserWarning, match="Skipped the clip") as warned:
        assert [len(pixels) for _, pixels, _ in loader] == [2, 1, 2, 2, 1]
    assert [frame_id for frame_id, _ in loader.skipped] == damaged and len(warned) == 3


def test_skipping_gives_up_on_a_dataset_with_no_sound_clip(root):
    for path in root.rglob("*.jpg"):
        path.unlink()
    with pytest.raises(boresight.InvalidInput, match="100 clips in a row"):
        list(Loader(ClipDataset.ucf24(root, **SMALL), skip_damaged=True))


def test_leaving_early_stops_the_threads_even_at_exit_and_after_a_fork(root):
    script = """if True:
        import boresight, numpy, os, sys, time
        loader = boresight.Loader(boresight.ClipDataset.ucf24(sys.argv[1]), threads=4)
        before = os.listdir("/proc/self/task")
        for _ in loader:
            assert len(set(os.listdir("/proc/self/task")) - set(before)) == 4
            break
        while set(os.listdir("/proc/self/task")) - set(before):
            time.sleep(0.01)
        unfinished = iter(boresight.Loader(loader.dataset, allocate=numpy.empty))
        next(unfinished)
        if os.fork():
            sys.exit(os.wait()[1] != 0)
        try:
            next(unfinished)
        except boresight.Error:
            sys.exit(len(list(loader)) != 11)
        sys.exit(1)
    """
    subprocess.run([sys.executable, "-c", script, root], check=True, timeout=120)


def test_ctrl_c_works_even_when_a_read_never_ends(root):
    stuck = root / "rgb-images/A/v/00001.jpg"
    stuck.unlink()
    os.mkfifo(stuck)
    script = """if True:
        import boresight, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        list(boresight.Loader(boresight.ClipDataset.ucf24(sys.argv[1], "test")))
    """
    command = [sys.executable, "-c", script, root]
    # Opening the pipe waits for the loader to open it too.
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process, stuck.open("wb"):
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size is 0"),
        ({"threads": -1}, "threads is -1"),
        ({"drop_last": True}, "out of an evaluation"),
        ({"sampler": boresight.RandomSampler(3)}, "for 3 samples, but the dataset has 11"),
        ({"sampler": boresight.RandomSampler(11), "seed": 1}, "the sampler decides"),
        ({"allocate": lambda shape, dtype: np.empty(3, dtype)}, "allocate must return"),
        ({"allocate": lambda shape, dtype: np.empty(shape, dtype, "F")}, "allocate must return"),
    ],
)
def test_bad_options_are_named(root, options, message):
    with pytest.raises(boresight.InvalidInput, match=message):
        list(Loader(ClipDataset.ucf24(root, "test", **SMALL), **options))
