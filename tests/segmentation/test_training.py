import json

import boresight.torch
import pytest
import torch
from segmentation.maps import blob_pair
from torch.utils.data import DataLoader
from train.ranks import launch

import boresight

pytestmark = pytest.mark.heavy


def test_fit_keeps_the_lowest_hd95_and_ranks_give_one_ranks_bits(tmp_path):
    cases = [(seed, *blob_pair(seed, (8, 12, 12))) for seed in range(7)]

    def predict(model, batch):
        """The predictions slide further from the truth with each step."""
        ids, truth, found = batch
        moved = found.roll(round(model.bias.item()), 2)
        return [{"image_id": ids, "prediction": moved, "truth": truth, "spacing": (3, 1, 1)}]

    def train(world=None):
        model = torch.nn.Linear(1, 1)
        torch.nn.init.zeros_(model.bias)
        evaluator = boresight.Evaluator(protocol="surface")
        evaluation = boresight.torch.Evaluation(DataLoader(cases, 2), predict, evaluator)
        options = {"communicator": world} if world else {}
        run = boresight.Run(tmp_path / str(bool(world)), epochs=2, best="HD95", **options)
        optimizer = torch.optim.SGD(model.parameters(), lr=1)
        batches = [torch.zeros(1, 1)]
        boresight.torch.fit(
            run, model, optimizer, batches, lambda net, x: -net(x).sum(), evaluate=evaluation
        )
        return run.progress.best.epoch, json.loads(evaluator.compute().to_json())

    alone = train()
    assert alone[0] == 1
    assert [outcome.value for outcome in launch(2, train)] == [alone, alone]
