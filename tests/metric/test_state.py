"""It behaves as a Metric: forward, copies, saved state, collections, ranks and Lightning."""

import io
import json
import pickle
import weakref

import pytest
import torch
from boresight.torchmetrics import MeanAveragePrecision
from metric.batches import Theirs, assert_same, batches, expected, fed, nothing, one_box
from support import FIXTURES
from torchmetrics import MetricCollection
from train.ranks import values_on

from boresight import InvalidInput

FULL = {"iou_type": ("bbox", "segm"), "class_metrics": True, "extended_summary": True}


def test_forward_scores_its_batch_and_keeps_it_until_reset():
    given, metric = batches(0, masks=True), MeanAveragePrecision(**FULL)
    for batch in given:
        assert_same(metric(*batch), expected([batch], **FULL))
    assert_same(metric.compute(), expected(given, **FULL))
    metric.reset()
    assert_same(fed(metric, given[1:]).compute(), expected(given[1:], **FULL))


def test_the_state_holds_nothing_of_the_masks():
    def bytes_kept(side):
        metric, masks = MeanAveragePrecision(iou_type="segm"), torch.rand(1, side, side) > 0.5
        metric.update([one_box(masks=masks)], [one_box(masks=masks)])
        watched = weakref.ref(masks)
        del masks
        assert watched() is None
        return sum(chunk.nbytes for state in metric.metric_state.values() for chunk in state)

    assert bytes_kept(300) == bytes_kept(2) > 0


def test_copies_casts_and_saved_state_carry_on():
    given = batches(1, masks=True)
    metric = fed(MeanAveragePrecision(**FULL), given[:2])
    assert not metric.state_dict()
    metric.persistent(True)
    torch.save(metric.state_dict(), saved := io.BytesIO())
    loaded = MeanAveragePrecision(**FULL)
    loaded.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    merged = MeanAveragePrecision(**FULL)
    merged.merge_state(metric)
    copies = [metric.clone(), pickle.loads(pickle.dumps(metric)), loaded, merged]
    reference = expected(given, **FULL)
    for one in [*copies, metric.clone().set_dtype(torch.half), metric.to(torch.bfloat16)]:
        assert_same(fed(one, given[2:]).compute(), reference)


@pytest.mark.filterwarnings("ignore:The ``compute`` method")
def test_the_state_of_version_1_is_read(tmp_path):
    metric = MeanAveragePrecision(keep_masks=True, **FULL)
    metric.load_state_dict(torch.load(FIXTURES / "torchmetrics_state_v1.pt"))
    assert_same(metric.compute(), expected([([one_box()], [one_box((0, 0, 10, 8))])], **FULL))
    metric.tm_to_coco(tmp_path / "a")
    (record,) = json.loads((tmp_path / "a_target.json").read_text())["annotations"]
    assert (record["bbox"], record["area"]) == ([0, 0, 10, 8], 24)


def test_a_changed_or_damaged_state_is_refused():
    metric = fed(MeanAveragePrecision(), batches(2))
    changed = metric.clone()
    changed.iou_thresholds = [0.5]
    with pytest.raises(InvalidInput, match="under other arguments"):
        changed.compute()
    metric.metric_state["_matches"][1][60] ^= 1
    with pytest.raises(InvalidInput, match="damaged"):
        metric.compute()


@pytest.mark.parametrize("first", [([], []), ([nothing()], [nothing()])])
def test_a_collection_shares_state_only_where_the_matching_is_the_same(first):
    arguments = {
        "plain": {},
        "classes": {"class_metrics": True},
        "loose": {"iou_thresholds": [0.3]},
        "xywh": {"box_format": "xywh"},
        "micro": {"average": "micro"},
    }
    given = [first, *batches(3)]
    collection = MetricCollection({k: MeanAveragePrecision(**v) for k, v in arguments.items()})
    fed(collection, given[:-1])(*given[-1])
    assert sorted(map(len, collection.compute_groups.values())) == [1, 1, 1, 2]
    results = collection.compute()
    for name, own in arguments.items():
        reference = expected(given, **own)
        assert_same({key: results[f"{name}_{key}"] for key in reference}, reference)


def test_it_is_plotted_as_torchmetrics_is():
    import matplotlib.figure

    def lines(metric):
        axes = matplotlib.figure.Figure().subplots()
        fed(metric, [([one_box()], [one_box((0, 0, 10, 8))])]).plot(ax=axes)
        return [(line.get_label(), line.get_xydata().tolist()) for line in axes.lines]

    assert lines(MeanAveragePrecision()) == lines(Theirs()) != []


def in_turns(*ranks):
    """One batch with each rank's first image, then each one's second, and so on."""
    images = [[pair for batch in own for pair in zip(*batch, strict=True)] for own in ranks]
    order = [own[i] for i in range(max(map(len, images))) for own in images if i < len(own)]
    return [tuple(map(list, zip(*order, strict=True)))]


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:The ``compute`` method")
def test_two_ranks_agree_with_torchmetrics_and_may_be_uneven(tmp_path):
    even = [batches(rank, 2, 2, masks=True) for rank in (0, 1)]
    for _, target in even[0] + even[1]:
        for image in target:  # torchmetrics garbles areas whose type differs between the ranks.
            image.setdefault("area", torch.zeros(len(image["labels"]), dtype=torch.float64))
    uneven = [even[0][:1], batches(5, 3, masks=True)]

    def work(world):
        rank, results = world.rank, {}
        groups = [torch.distributed.new_group([one]) for one in (0, 1)]
        for name, cls in (("ours", MeanAveragePrecision), ("theirs", Theirs)):
            metric = cls(dist_sync_on_step=True, **FULL)
            steps = {i: metric(*batch) for i, batch in enumerate(even[rank])}
            results[name] = steps | {"all": metric.compute()}
        metric = fed(MeanAveragePrecision(**FULL), uneven[rank])
        results["uneven"] = metric.compute()
        results["later"] = fed(metric, even[rank]).compute()
        results["idle"] = fed(MeanAveragePrecision(), even[1] * rank).compute()
        results["none"] = MeanAveragePrecision().compute()
        results["own"] = fed(MeanAveragePrecision(sync_on_compute=False), even[rank]).compute()
        alone = MeanAveragePrecision(process_group=groups[rank])
        results["group"] = fed(alone, even[rank]).compute()
        with alone.sync_context(), pytest.raises(InvalidInput, match="was synced"):
            alone.tm_to_coco(tmp_path / "a")
        with pytest.raises(InvalidInput, match="give every rank"):
            MeanAveragePrecision(iou_thresholds=[0.5 + rank / 4]).compute()
        return results

    for rank, results in enumerate(values_on(2, work)):
        assert_same(results["ours"], results["theirs"])
        assert_same(results["uneven"], expected(in_turns(*uneven), **FULL))
        later = in_turns(uneven[0] + even[0], uneven[1] + even[1])
        assert_same(results["later"], expected(later, **FULL))
        assert_same(results["idle"], expected(even[1]))
        assert_same(results["none"], expected([]))
        assert_same(results["own"], expected(even[rank]))
        assert_same(results["group"], results["own"])


@pytest.mark.heavy
def test_lightning_logs_it_on_two_ranks(tmp_path):
    import lightning
    from lightning.pytorch.plugins.environments import LightningEnvironment

    given = [batches(rank, 2 + rank, masks=True, least_objects=1) for rank in (0, 1)]

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.metric = torch.nn.Linear(1, 1), MeanAveragePrecision(iou_type="segm")
            self.history = []

        def training_step(self, batch):
            return self.layer(batch).sum()

        def validation_step(self, batch):
            self.metric.update(*batch)

        def on_validation_epoch_end(self):
            self.history.append(self.metric.compute())
            self.log("map", self.history[-1]["map"])
            self.metric.reset()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def work(world):
        class Started(LightningEnvironment):
            creates_processes_externally = True

            def local_rank(self):
                return world.rank

        trainer = lightning.Trainer(
            accelerator="cpu",
            devices=2,
            strategy="ddp",
            plugins=[Started()],
            precision="bf16-true",
            max_epochs=2,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            logger=False,
            enable_progress_bar=False,
            default_root_dir=tmp_path,
        )
        module = Module()
        loader = torch.utils.data.DataLoader(range(len(given[world.rank])), None)
        module.transfer_batch_to_device = lambda batch, *_: (
            given[world.rank][batch] if isinstance(batch, int) else batch
        )
        trainer.fit(module, torch.utils.data.DataLoader(torch.ones(2, 1)), loader)
        return module.history, trainer.callback_metrics["map"]

    reference = expected(in_turns(*given), iou_type="segm")
    for history, logged in values_on(2, work):
        assert_same(dict(enumerate(history)), {0: reference, 1: reference})
        assert logged == reference["map"]
