"""A process that compiles queued kernels, and ends once the queue has stayed empty."""

import gc
import os
import sys
import time
from pathlib import Path

from orand.runtime import compile_queue, kernel_cache, warming

_LINGER = 2.0  # seconds; starting again would take about one
_LOOK = 0.02
_NICENESS = 2  # so that a question that goes on meanwhile keeps a core to itself


def main(seat: Path) -> None:
    with kernel_cache.locked(seat) as is_free:
        if not is_free:
            return
        if sys.platform != "win32":
            os.nice(_NICENESS)
        gc.set_threshold(100_000, 50, 100)
        # Jobs are claimed only once they can be begun, since more urgent ones may yet come.
        warming.prepare_compiler()
        give_up = time.monotonic() + _LINGER
        while time.monotonic() < give_up:
            if job := compile_queue.claim():
                warming.compile_job(job)
                give_up = time.monotonic() + _LINGER
            else:
                time.sleep(_LOOK)
    if seat.name.endswith("-0"):
        warming.shed()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
