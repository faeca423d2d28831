"""A site on a thread of its own, whose frames a loop takes."""

import atexit
import collections
import os
import signal
import sys
import threading
from collections.abc import Generator, Sequence

from abreast._cascade import Cascade, Settings, log
from abreast._modules import pipeline, site
from abreast.detections import Detections, detections_of
from abreast.errors import Error

_STOP_LIMIT_S = 10  # For saved files to be completed. After that, the run ends in the background.
_MOST_WAITING = 16  # Of the results of files, which then wait themselves.
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}


class _Inbox:
    """The frames that the loop has yet to take: all of a file's, and only the newest of a live camera's."""

    def __init__(self) -> None:
        self._frames: dict[tuple[int, int | None], tuple[object, object]] = {}
        self._changed = threading.Condition()
        self._open = True

    def put(self, camera: int, frame: int, live: int, found: object, image: object) -> None:
        with self._changed:
            self._changed.wait_for(lambda: live or len(self._frames) < _MOST_WAITING or not self._open)
            if self._open:
                self._frames[camera, None if live else frame] = found, image
                self._changed.notify_all()

    def take(self) -> tuple[object, object] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._frames or not self._open)
            self._changed.notify_all()
            return self._frames.pop(next(iter(self._frames))) if self._frames else None

    def close(self) -> None:
        with self._changed:
            self._open = False
            self._changed.notify_all()


class _Run:
    def __init__(self, cascade: Cascade, cameras: Sequence[tuple[str | None, bytes]], settings: Settings) -> None:
        self.inbox, self.process = _Inbox(), os.getpid()
        self.error: Exception | None = None
        self._ended = threading.Event()
        self._complaints = complaints = collections.deque[str](maxlen=20)

        # Not a method: the options keep it where the garbage collector cannot see a cycle.
        def complain(line: str) -> None:
            complaints.append(line)
            log.warning("%s", line)

        options = cascade.create_options(settings, complain)
        for camera in cameras:
            pipeline.add_camera(options, *camera)
        self._site = site.create_site(options, cascade.vary(options), self.inbox.put)

    def work(self) -> None:
        # The site's threads inherit this, so a signal interrupts none of them, and means what the program says.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - _FAULTS)
        try:
            whole, summary = site.run_site(self._site)
            for line in (summary or "").splitlines():
                log.info("%s", line)
            if not whole:
                self.error = Error("; ".join(self._complaints))
        except Exception as error:
            self.error = error
        finally:
            self.inbox.close()
            self._ended.set()
            atexit.unregister(self.stop)

    def stop(self) -> None:
        # Otherwise the site's threads are gone, and may have left their locks held.
        if os.getpid() == self.process and not sys.is_finalizing():
            site.stop_site(self._site)
            self.inbox.close()
            self._ended.wait(_STOP_LIMIT_S)


def watch(
    cascade: Cascade, cameras: Sequence[tuple[str | None, bytes]], settings: Settings
) -> Generator[Detections, None, None]:
    run = _Run(cascade, cameras, settings)
    atexit.register(run.stop)
    try:
        threading.Thread(target=run.work, name="abreast watch", daemon=True).start()
        while frame := run.inbox.take():
            yield detections_of(*frame)
            if os.getpid() != run.process:
                raise Error("this watch began before a fork: start another in this process")
    finally:
        run.stop()
    if run.error:
        raise run.error
