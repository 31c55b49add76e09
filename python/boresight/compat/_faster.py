"""The names that Ultralytics takes from faster-coco-eval."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from boresight._errors import Error
from boresight.compat import coco
from boresight.compat._files import PendingTruth
from boresight.compat._summary import Statistic, at_one_cap
from boresight.compat.cocoeval import COCOeval

_LOG = logging.getLogger("boresight.compat")


class COCO(coco.COCO):
    """Logs where pycocotools prints."""

    def __init__(
        self, annotation_file: Any = None, *, print_function: Callable[[Any], object] = _LOG.debug
    ) -> None:
        self.print_function = print_function
        super().__init__(annotation_file)

    def _say(self, line: object) -> None:
        self.print_function(line)

    def _blank(self) -> "COCO":
        return COCO(print_function=self.print_function)


class COCOeval_faster(COCOeval):
    """A COCOeval whose summary is at the largest cap, and is in `stats_as_dict` too.

    `lvis_style` applies LVIS's negative and non-exhaustive categories, and adds APr, APc and APf.
    The caps stay COCO's, as in faster-coco-eval.
    """

    def __init__(
        self,
        cocoGt: Any = None,
        cocoDt: Any = None,
        iouType: str = "segm",
        *,
        print_function: Callable[[str], object] = _LOG.info,
        kpt_oks_sigmas: Any = None,
        lvis_style: bool = False,
    ) -> None:
        super().__init__(cocoGt, cocoDt, iouType)
        self.print_function = print_function
        self.lvis_style = lvis_style
        self.stats_as_dict: dict[str, float] = {}
        if kpt_oks_sigmas is not None:
            self.params.kpt_oks_sigmas = np.array(kpt_oks_sigmas)

    @property
    def _lvis(self) -> bool:  # type: ignore[override]
        return bool(self.lvis_style) and self.params.iouType != "keypoints"

    def _say(self, line: str) -> None:
        self.print_function(line)

    def _frequencies(self) -> list[Any]:
        unseen = self.cocoGt._unseen() if isinstance(self.cocoGt, coco.COCO) else None
        if isinstance(unseen, PendingTruth):
            categories = unseen.member("categories")
        else:
            categories = self.cocoGt.cats.values()
        by_id = {category["id"]: category.get("frequency") for category in categories}
        return [by_id.get(category) for category in self.params.catIds]

    def _statistics(self) -> tuple[dict[str, Statistic | None], int]:
        """By name, and how many of them are `stats`."""
        p = self.params
        cap, sizes = p.maxDets[-1], list(p.areaRngLbl[1:])

        def named(prefix: str, array: str) -> dict[str, Statistic | None]:
            names = [f"{prefix}_{suffix}" for suffix in ("all", "50", "75", *sizes)]
            return dict(zip(names, at_one_cap(array, cap, sizes), strict=True))

        chosen, recalls = named("AP", "precision"), named("AR", "recall")
        if p.iouType == "keypoints":
            return chosen | recalls, len(chosen) + len(recalls)
        names = [f"AR_{one}" for one in p.maxDets]
        if self._lvis or list(p.maxDets) == [1, 10, 100]:
            names[:3] = "AR_all", "AR_second", "AR_third"
        for place, name in enumerate(names):
            chosen[name] = Statistic("recall", p.maxDets[place]) if p.maxDets[place:] else None
        chosen |= {f"AR_{size}": recalls[f"AR_{size}"] for size in sizes}
        in_stats = len(chosen)
        # A cap of 50 or 75 keeps its place in `stats`, and loses its name.
        chosen |= {f"AR_{one} ": recalls[f"AR_{one}"] for one in ("50", "75")}
        frequencies = self._frequencies() if self._lvis else []
        for group in "rcf" if self._lvis else "":
            places = [place for place, frequency in enumerate(frequencies) if frequency == group]
            chosen[f"AP{group}"] = Statistic("precision", cap, categories=places)
        return chosen, in_stats

    def summarize(self) -> None:
        if not self.eval:
            raise Error("Please run accumulate() first")
        statistics, in_stats = self._statistics()
        values = dict.fromkeys(statistics, 0.0)
        for name, statistic in statistics.items():
            if statistic is None:
                continue
            values[name] = statistic.value(self.eval, self.params)
            group = "all" if statistic.categories is None else name[-1]
            extra = f"catIds={group:>3}" if self._lvis else ""
            self._say(statistic.line(values[name], self.params, extra))
        self.all_stats = np.array(list(values.values()))
        self.stats = self.all_stats[:in_stats]
        self.stats_as_dict = {name.strip(): value for name, value in values.items()}

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()
