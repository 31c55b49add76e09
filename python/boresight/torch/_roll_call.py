"""Finding out which rank failed, through the job's key-value store, which outlives its groups."""

import threading
import time
from typing import Any

_POLL_SECONDS = 0.25
_ANSWER_SECONDS = 5.0


class RollCall:
    """A thread on each rank that answers for it, even while it is stuck. Only this thread touches
    the store, so a store that hangs cannot hang the rank."""

    def __init__(self, store: Any, rank: int, size: int) -> None:
        self._store, self._rank, self._size = store, rank, size
        self.verdict = ""  # The first explanation that any rank reached.
        self.waiting = False  # Whether this rank is waiting for others.
        self._own_failure = ""
        self._asking = False
        self._if_all_answer = ""  # The verdict if a roll call finds every rank alive.
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="boresight-roll-call", daemon=True)
        self._thread.start()

    def confess(self, error: BaseException) -> None:
        """Tell the others that this rank has failed."""
        self._own_failure = self._blame_self(error)
        self._conclude()

    def _blame_self(self, error: BaseException) -> str:
        return f"rank {self._rank} failed: {type(error).__name__}: {error}"[:2000]

    def ask(self, error: BaseException, timed_out: bool) -> str:
        """Why a collective failed with `error`. A living peer can only cause a timeout."""
        self._if_all_answer = "" if timed_out else self._blame_self(error)
        self.waiting = self._asking = True
        self._conclude()
        return self.verdict or "rank 0 has died or is cut off: the store on its machine is silent"

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_ANSWER_SECONDS)

    def _conclude(self) -> None:
        self._thread.join(3 * _ANSWER_SECONDS)

    def _serve(self) -> None:
        try:
            while not self._closed.wait(_POLL_SECONDS) and not self._answer():
                if self._own_failure:
                    self._store.compare_set(
                        "verdict", "", self._own_failure.encode(errors="replace")
                    )
                elif self._asking:
                    self._call_roll()
            # The store may live in rank 0's process, which must stay until all have read it.
            deadline = time.monotonic() + 2
            while self.verdict and self._rank == 0 and time.monotonic() < deadline:
                if self._store.add("informed", 0) >= self._size:
                    break
                time.sleep(_POLL_SECONDS / 5)
        except RuntimeError:
            return  # The store is gone, which ask() reports.

    def _answer(self) -> bool:
        """Whether there is a verdict."""
        if not self.verdict and self._store.check(["verdict"]):
            self.verdict = self._store.get("verdict").decode()
            self._store.add("informed", 1)
        elif self._store.check(["call"]):
            self._store.set(f"alive/{self._rank}", "")
            if self.waiting:
                self._store.set(f"waiting/{self._rank}", "")
        return bool(self.verdict)

    def _call_roll(self) -> None:
        self._store.set("call", "")
        # A rank that timed out closes its connections. It knows more, so it gets to speak first.
        deadline = time.monotonic() + _ANSWER_SECONDS + (2 if self._if_all_answer else 0)
        while time.monotonic() < deadline:
            if self._answer():
                return
            time.sleep(_POLL_SECONDS)
        verdict = "all ranks are waiting: they have made different calls, or the network has failed"
        fates = [("waiting", "stalled"), ("alive", "died, froze or left early")]
        if self._if_all_answer:
            verdict, fates = self._if_all_answer, fates[1:]
        for key, fate in fates:
            if ranks := [r for r in range(self._size) if not self._store.check([f"{key}/{r}"])]:
                verdict = f"{', '.join(f'rank {rank}' for rank in ranks)} {fate}"
        self._store.compare_set("verdict", "", verdict.encode(errors="replace"))
