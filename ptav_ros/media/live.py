"""Cameras and network streams, which set their own pace, and may drop out and come back."""

from __future__ import annotations

import contextlib
import re
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Iterator

import av
import cv2

from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media.pictures import Pictures
from ptav_ros.media.source import Reading, Source, Timeline, log, usable_rate
from ptav_ros.media.videos import decoded

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp", "srt", "tcp", "udp", "http", "https")
STREAM_OPTIONS = {
    "analyzeduration": "500000",  # microseconds spent on learning what a stream holds, in place of 5 s
    "rtsp_flags": "prefer_tcp",
    "overrun_nonfatal": "1",
}
TIMEOUT = 3.0  # seconds of silence after which a connection is given up and made again
RETRY = 0.25
JITTER = 0.2  # A frame's own time is believed while it is within these seconds of its arrival.


class Inbox:
    """Frames on their way from the thread that receives them. When it is full, the oldest gives way."""

    def __init__(self, backlog_bytes: int) -> None:
        self.abandoned = threading.Event()  # by the reader
        self._backlog_bytes = backlog_bytes
        self._waiting: deque[Reading] = deque()
        self._ended = False
        self._error: Exception | None = None
        self._changed = threading.Condition()

    def put(self, reading: Reading) -> None:
        with self._changed:
            self._waiting.append(reading)
            while len(self._waiting) > max(1, self._backlog_bytes // reading.frame.nbytes):
                self._waiting.popleft()
            self._changed.notify()

    def end(self, error: Exception | None = None) -> None:
        with self._changed:
            self._error = error
            self._ended = True
            self._changed.notify()

    def take(self, patience: float) -> Reading | None:
        """None at the end."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting or self._ended, min(patience, threading.TIMEOUT_MAX)):
                raise TimeoutError
            if self._error and not self._waiting:
                raise self._error
            return self._waiting.popleft() if self._waiting else None


class LiveSource(Source):
    """Received on a thread of its own, so that frames do not age in a buffer while the reader is busy."""

    def __init__(self, name: str, patience: float) -> None:
        super().__init__(name, live=True)
        self.backlog_bytes = 0  # Frames that may wait for a slow reader, beside the newest.
        self._patience = patience
        self._trouble = ""  # why no frames come

    @abstractmethod
    def _connection(self) -> Generator[tuple[Frame, float | None], None, None]:
        """Frames with their stamps, if any. It raises InputError when it fails, and returns if no more can come."""

    def _arrivals(self, abandoned: threading.Event) -> Iterator[tuple[Frame, float | None]]:
        while not abandoned.is_set():
            try:
                with contextlib.closing(self._connection()) as connection:
                    for arrival in connection:
                        if abandoned.is_set():
                            return
                        self._note_trouble("")
                        yield arrival
                return
            except InputError as error:
                if not abandoned.is_set():
                    self._note_trouble(str(error))
                abandoned.wait(RETRY)

    def _note_trouble(self, trouble: str) -> None:
        if trouble and not self._trouble:
            log.warning("%s gives no frames (%s): trying again", self.name, trouble)
        elif self._trouble and not trouble:
            log.warning("%s gives frames again", self.name)
        self._trouble = trouble

    def _receive(self, inbox: Inbox) -> None:
        timeline = Timeline()
        own = 0.0
        moment = None
        try:
            for number, (frame, stamp) in enumerate(self._arrivals(inbox.abandoned)):
                arrival = time.monotonic()
                before = own
                own = timeline.advance(stamp, 1 / self.fps)
                if moment is None:
                    moment = arrival
                else:
                    believed = arrival if stamp is None else moment + own - before
                    moment = max(min(believed, arrival + JITTER), arrival - JITTER, moment + 1e-3)
                inbox.put(Reading(number, frame, moment))
        except Exception as error:  # It is raised again on the reader's thread.
            inbox.end(error)
        else:
            inbox.end()

    def _read(self) -> Iterator[Reading]:
        inbox = Inbox(self.backlog_bytes)
        threading.Thread(target=self._receive, args=(inbox,), daemon=True, name="receive frames").start()
        first = None
        try:
            while reading := inbox.take(self._patience):
                first = first or reading
                yield Reading(reading.number - first.number, reading.frame, reading.time - first.time)
        except TimeoutError:
            cause = f": {self._trouble}" if self._trouble else ""
            raise InputError(f"{self.name} gave no frame for {self._patience:g} s{cause}") from None
        finally:
            inbox.abandoned.set()
        if first is None:
            raise InputError(f"{self.name} gave no frame")


class Camera(LiveSource):
    def __init__(self, device: int | str, patience: float) -> None:
        super().__init__(f"camera {device}", patience)
        self._device = device
        with self._opened() as capture:
            self.fps = usable_rate(capture.get(cv2.CAP_PROP_FPS))

    @contextlib.contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        capture = cv2.VideoCapture(self._device)
        try:
            if not capture.isOpened():
                raise InputError(f"{self.name} cannot be opened")
            yield capture
        finally:
            capture.release()

    def _connection(self) -> Generator[tuple[Frame, float | None], None, None]:
        with self._opened() as capture:
            while (image := capture.read()[1]) is not None:
                yield Frame(image), None
        raise InputError("it has stopped")


class Stream(LiveSource):
    def __init__(self, url: str, patience: float) -> None:
        super().__init__(re.sub(r"(?<=://)[^/]*@|\?.*", "", url), patience)  # Messages show no password or token.
        scheme, rest = url.split("://", 1)
        if scheme.lower() not in SCHEMES:
            raise InputError(f"{self.name} cannot be read: a stream's URL starts with one of {', '.join(SCHEMES)}")
        self._url = f"{scheme.lower()}://{rest}"

    def _connection(self) -> Generator[tuple[Frame, float | None], None, None]:
        pictures = Pictures()
        try:
            with av.open(self._url, options=STREAM_OPTIONS, timeout=TIMEOUT) as container:
                if not container.streams.video:
                    raise InputError("it holds no video")
                if not self._rate_given:
                    self.fps = usable_rate(container.streams.video[0].guessed_rate)
                # A file on a server has an end, and would come as fast as the network allows.
                is_file = self._url.startswith("http") and bool(container.duration)
                began = None
                for picture in filter(None, decoded(container)):
                    if is_file and picture.time is not None:
                        began = began or time.monotonic() - picture.time
                        time.sleep(max(0.0, began + picture.time - time.monotonic()))
                    yield pictures.frame(picture), picture.time
        except av.FFmpegError as error:
            raise InputError("it is silent" if isinstance(error, av.ExitError) else error.strerror) from None
        if not is_file:
            raise InputError("it has ended")
