import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import boresight
from boresight import (
    DistributedSampler,
    EvaluationSampler,
    RandomSampler,
    TwoStreamBatchSampler,
    UniformSampler,
)


class Seeds:
    def __len__(self):
        return 10

    def __getitem__(self, index):
        return int(index), index.seed % 2**62


def test_the_order_of_a_seed_never_changes():
    # A run that is resumed under a later release must find the order that it left.
    draws = list(RandomSampler(8, seed=3))
    assert draws == [0, 5, 2, 1, 7, 4, 6, 3]
    assert draws[0].seed == 4475387513925951704


def test_each_pass_is_the_next_epoch_unless_one_is_set():
    sampler = RandomSampler(range(50), seed=1)
    first, second = list(sampler), list(sampler)
    assert first != second and sorted(first) == sorted(second) == list(range(50))
    assert first != list(RandomSampler(50, seed=2))
    sampler.set_epoch(0, start=47)
    copy = pickle.loads(pickle.dumps(sampler))
    assert list(sampler) == list(copy) == first[47:]
    assert list(sampler) == second


@pytest.mark.parametrize("options", [{"num_workers": 2, "persistent_workers": True}, {}])
def test_seeds_reach_a_dataloaders_workers(options):
    loader = DataLoader(Seeds(), 4, sampler=RandomSampler(10, seed=7), **options)
    reference = RandomSampler(10, seed=7)
    for _ in range(2):
        got = [pair for batch in loader for pair in torch.stack(batch, 1).tolist()]
        assert got == [[index, index.seed % 2**62] for index in reference]


def test_ranks_come_from_the_launcher(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "3")
    assert list(DistributedSampler(9, seed=4)) == list(RandomSampler(9, seed=4))[1::3]
    assert list(DistributedSampler(7, shuffle=False)) == [1, 4, 0]
    assert list(DistributedSampler(7, shuffle=False, drop_last=True)) == [1, 4]
    assert list(EvaluationSampler(7)) == [2, 3]


@pytest.mark.parametrize(
    "labels",
    [
        np.array([10**12] * 20 + [-1] * 2 + [5] * 8),
        torch.tensor([0.5] * 20 + [float("nan")] * 2 + [0.25] * 8),
        list(torch.tensor([3] * 20 + [1] * 2 + [2] * 8)),
        ["cat"] * 20 + [None] * 2 + [("a", 1)] * 8,
    ],
)
def test_uniform_sampling_takes_any_labels(labels):
    sampler = UniformSampler(labels, 24)
    counts = Counter(sampler)
    assert [counts[i] for i in range(20, 30)] == [4, 4] + [1] * 8
    assert sorted(counts[i] for i in range(20)) == [0] * 12 + [1] * 8
    assert Counter(sampler) != counts
    sampler.set_labels([0] * 29 + [1])
    assert Counter(sampler)[29] == 12


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RandomSampler(5, seed=-1), "seed is -1"),
        (lambda: RandomSampler(2.5), "number of samples is 2.5"),
        (lambda: DistributedSampler(5, rank=1), "both rank and world_size"),
        (lambda: EvaluationSampler(5, rank=2, world_size=2), "rank is 2"),
        (lambda: UniformSampler([{}, {}]), "hashable"),
        (lambda: TwoStreamBatchSampler([], [1], 1, 1), "a stream has no samples"),
        (lambda: TwoStreamBatchSampler(7, [1], 1, 1), "labelled is 7; give the indices"),
        (lambda: TwoStreamBatchSampler([0], np.ones(2, bool), 1, 1), "unlabelled is a mask"),
        (lambda: TwoStreamBatchSampler([0], [1], 0, 0), "1 sample or more"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(boresight.InvalidInput, match=message):
        make()


def test_uniform_sampling_takes_each_classs_indices():
    sampler = UniformSampler({"cat": range(10, 30), "dog": np.array([3, 40]), "yak": []}, 12)
    counts = Counter(sampler)
    assert (counts.pop(3), counts.pop(40), sorted(counts.values())) == (3, 3, [1] * 6)
    assert set(counts) < set(range(10, 30))
    sampler.set_labels({0: [7], 1: [7, 8]})
    assert Counter(sampler) == {7: 9, 8: 3}
    with pytest.raises(boresight.InvalidInput, match="the class 0 is 5; give the indices"):
        UniformSampler({0: 5})


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_two_streams_fill_each_batch_and_shard_one_order(ranks):
    def sampler(rank, ranks, **options):
        streams = range(5), np.arange(100, 131), 2, 3
        return TwoStreamBatchSampler(*streams, seed=1, rank=rank, world_size=ranks, **options)

    shards = [list(sampler(rank, ranks)) for rank in range(ranks)]
    assert {len(shard) for shard in shards} == {len(sampler(0, ranks))} == {-(-31 // (3 * ranks))}
    batches = [batch for turn in zip(*shards, strict=True) for batch in turn]
    assert batches == list(sampler(0, 1, batches=len(batches)))
    labelled = [index for batch in batches for index in batch[:2]]
    unlabelled = [index for batch in batches for index in batch[2:]]
    assert sorted(unlabelled[:31]) == list(range(100, 131))
    passes = [labelled[start : start + 5] for start in range(0, 20, 5)]
    assert all(sorted(one) == list(range(5)) for one in passes) and passes[0] != passes[1]
    assert len({index.seed for batch in batches for index in batch}) == 5 * len(batches)

    resumed = pickle.loads(pickle.dumps(sampler(0, ranks)))
    resumed.set_epoch(0, start=2)
    assert list(resumed) == shards[0][2:]
    assert list(resumed) != shards[0]  # The next epoch.
