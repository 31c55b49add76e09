"""Run: the engine's bookkeeping for training, with Python's conveniences."""

import contextlib
import json
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from boresight import _core
from boresight._communicator import Communicator
from boresight._core import Due, Event, Every, Scores
from boresight._errors import InvalidInput
from boresight._run_images import as_label_map, as_rgb, is_label_map, labelled_boxes
from boresight._run_metrics import results_of, set_bests
from boresight._saved.checkpoint import Checkpoint, StrPath, left_open
from boresight._saved.tree import pack_parts

_MODES = ["train", "eval", "test"]


def _mask(chosen: str | Iterable[str] | None, names: Sequence[str], what: str) -> int:
    wanted = names if chosen is None else [chosen] if isinstance(chosen, str) else list(chosen)
    for name in wanted:
        if name not in names:
            raise InvalidInput(f"there is no {what} {name!r}; choose from {', '.join(names)}")
    return sum(1 << names.index(name) for name in set(wanted))


def as_plain(value: Any) -> Any:
    """A config as JSON can hold it, and the same from one process to the next."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(as_plain, value), key=repr)
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    if (
        value is None
        or isinstance(value, str | int)
        or (isinstance(value, float) and value * 0 == 0)
    ):
        return value
    text = str(value)
    return getattr(value, "__qualname__", type(value).__qualname__) if " at 0x" in text else text


def _print(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


class Run(_core.Run):
    """Training's bookkeeping, with no loop: tell it what happened, and do what it says is due.

    Entering `with run:` resumes from the newest sound checkpoint in `folder`, which is then
    `run.resumed`. Leaving it waits for the last checkpoint, and after one of `signals` exits with
    status 75. The options are in docs/training.md: epochs, steps, log_every, evaluate, save, keep,
    best, higher_is_better, patience, min_delta, history, tensorboard, visualdl, console, terminal.
    """

    def __init__(
        self,
        folder: StrPath,
        *,
        communicator: Any = None,
        config: Any = None,
        hooks: Iterable[Callable[[Event], Any]] = (),
        sinks: Iterable[Callable[[Event], Any]] = (),
        signals: Iterable[int] = (signal.SIGTERM, signal.SIGINT),
        **options: Any,
    ) -> None:
        self.folder = Path(folder).absolute()
        self.communicator = Communicator() if communicator is None else communicator
        is_mapping = config is None or isinstance(config, Mapping)
        self.config: dict[str, Any] = as_plain(config or {} if is_mapping else vars(config))
        self.resumed: Checkpoint | None = None
        self._signals = tuple(signals)
        self._scope = contextlib.ExitStack()
        self._depth = 0

        native = _core.RunOptions()
        native.config = json.dumps(self.config, sort_keys=True)
        native.terminal = bool(sys.stderr and sys.stderr.isatty())
        set_bests(native, options.pop("best", None), options.pop("higher_is_better", None))
        for name, value in options.items():
            if name.startswith("_") or not hasattr(native, name):
                raise TypeError(f"Run has no option {name!r}")
            try:
                if value is not None:
                    setattr(native, name, value)
            except TypeError:
                example = getattr(native, name)
                wanted = "Every(steps=500)" if isinstance(example, Every) else repr(example)
                raise InvalidInput(f"{name} is {value!r}; give a value like {wanted}") from None
        super().__init__(self.folder, native, self.communicator, _print)
        for hook in hooks:
            self.add_hook(hook)
        for sink in sinks:
            self.add_sink(sink)

    def add_hook(
        self,
        hook: Callable[[Event], Any],
        *,
        on: str | Iterable[str] | None = None,
        mode: str | Iterable[str] | None = None,
        order: int = 0,
    ) -> None:
        """Call `hook(event)` on this rank, for the kinds `on` and the modes given, or for all.

        Hooks run by rising `order`, then as they were added. One may return a Due, which then
        holds on all ranks. Its exceptions pass through.
        """
        if not callable(hook):
            raise InvalidInput(f"a hook must be callable with an event, and {hook!r} is not")
        kinds = _mask(on, _core.event_kinds(), "kind of event")
        self._add_hook(hook, kinds, _mask(mode, _MODES, "mode"), order)

    def add_sink(self, sink: Callable[[Event], Any]) -> None:
        """Call `sink(event)` on rank 0, after the hooks. Its exceptions become one warning."""
        self._add_sink(sink, getattr(sink, "__name__", type(sink).__name__))

    def resume(self) -> Checkpoint | None:
        """Begin from the newest sound checkpoint, if any. `with run:` calls this and `finish`."""
        with self._beginning():
            self.resumed = Checkpoint._wrap(self._resume())
        if self.resumed and "paddle" in sys.modules and not (self.rank_state or self.inexact):
            self.note_inexact(
                "the checkpoint has no random state; save with boresight.paddle.save_state"
            )
        return self.resumed

    def start(self, state: str = "") -> None:
        """In place of `resume`, for a trainer that keeps `state()` in checkpoints of its own."""
        with self._beginning():
            self._start(state)

    @contextlib.contextmanager
    def _beginning(self) -> Iterator[None]:
        if self._depth:
            raise InvalidInput("the run has already begun")
        with contextlib.ExitStack() as scope:
            scope.enter_context(getattr(self.communicator, "watch", contextlib.nullcontext)())
            scope.callback(self._abort)  # Does nothing once the run has finished.
            scope.enter_context(self._signals_handled())
            yield
            self._scope, self._depth = scope.pop_all(), 1
            left_open[id(self)] = self._close_at_exit

    @contextlib.contextmanager
    def _signals_handled(self) -> Iterator[None]:
        seen = set()

        def handle(number: int, frame: object) -> None:
            if number == signal.SIGINT and number in seen:
                raise KeyboardInterrupt
            seen.add(number)
            self.interrupt()

        in_main = threading.current_thread() is threading.main_thread()
        previous = {number: signal.signal(number, handle) for number in self._signals if in_main}
        try:
            yield
        finally:
            # Once one rank has exited the launcher signals the rest, which are about to.
            if not (self.interrupted and self.communicator.size > 1):
                for number, handler in previous.items():
                    signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def finish(self) -> None:
        """Wait for the last checkpoint, raise its failure, and end the run."""
        self._depth = 0
        left_open.pop(id(self), None)
        with self._scope:
            self._finish()

    def abort(self, error: BaseException) -> None:
        """End the run after `error`, on this rank alone. A checkpoint under way still commits."""
        self._depth = 0
        left_open.pop(id(self), None)
        self._scope.__exit__(type(error), error, error.__traceback__)

    def _close_at_exit(self) -> None:
        with self._scope:
            self.wait()

    def __enter__(self) -> Self:
        if self._depth:
            self._depth += 1
        else:
            self.resume()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._depth == 0:
            return
        if error is None and self.interrupted:
            self.finish()  # At any depth: what follows the block would take it for a trained model.
        elif self._depth > 1:
            self._depth -= 1
            return
        elif error is None or (isinstance(error, SystemExit) and not error.code):
            self.finish()
        else:
            self.abort(error)
        if error is None and self.interrupted:
            raise SystemExit(_core.EXIT_INTERRUPTED)

    def begin_evaluation(self, samples: int = 0, mode: str = "eval") -> None:
        """Count the next steps as an evaluation's or a test's, of `samples` over all ranks."""
        self._begin_evaluation(samples, _mask(mode, _MODES[1:], "mode of evaluation") == 2)

    def report(self, scores: Scores | Mapping[str, Any] | None) -> Due:
        """Log an evaluation, and unless it is a test, update the best.

        Give Scores, or a dict of Scores, numbers, arrays with a number for each class, and further
        dicts. Where each rank has evaluated only its share, give a Mean or a PerSample in place of
        a number. A rank that has nothing gives None.
        """
        if scores is None or isinstance(scores, Scores):
            scores = {} if scores is None else {"": scores}
        if not isinstance(scores, Mapping):
            raise InvalidInput(f'report takes Scores or names, as in {{"accuracy": {scores!r}}}')
        return self._report(list(results_of(scores)))

    def save(
        self, parts: Mapping[str, Any], rank_state: bytes = b"", *, check_finite: bool = True
    ) -> Due:
        """Save rank 0's `parts` and every rank's `rank_state` in the background.

        A part has a `state_dict()`, or is made of tensors, arrays, numbers, text, lists and dicts.
        With `check_finite`, weights that have diverged are refused, which ends the run.
        """
        packed = pack_parts(parts, check_finite) if self.communicator.rank == 0 else []
        return self._save(packed, rank_state)

    def log_image(
        self,
        tag: str,
        image: Any,
        boxes_xyxy: Any = None,
        labels: Any = None,
        scores: Any = None,
        *,
        label_maps: Any = None,
    ) -> None:
        """On rank 0, log "TAG/original" and, if boxes are given, "TAG/annotated".

        `image` is [H, W], [H, W, 3] or [3, H, W]: bytes, or floats up to 1 or up to 255.
        `label_maps` is an [H, W] array of classes, or a dict of them, each of which is logged as
        colours over the image, as "TAG/labels" or "TAG/NAME".
        """
        if self.communicator.rank != 0:
            return
        pixels = as_rgb(image)
        named = label_maps if isinstance(label_maps, Mapping) else {"labels": label_maps}
        maps = {k: as_label_map(one, k, pixels) for k, one in named.items() if one is not None}
        if boxes_xyxy is None and not maps and is_label_map(image):
            classes = as_label_map(image, tag, pixels)
            self._log_label_map(f"{tag}/original", pixels, classes, 1.0)
            return
        boxes = None if boxes_xyxy is None else labelled_boxes(boxes_xyxy, labels, scores)
        self._log_image(tag, pixels, boxes)
        for name, classes in maps.items():
            self._log_label_map(f"{tag}/{name}", pixels, classes, 0.5)
