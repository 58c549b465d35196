"""The page's socket: each visitor's frames, and the signs that they teach, which no other visitor sees.

A binary message is a frame: its time in seconds as a little-endian float64, then a JPEG. A text message is
`{"do": "record" | "stop" | "finish" | "teach", "label": ...}`. Every reply is a JSON object with a `type`.
"""

import asyncio
import io
import json
import logging
import secrets
import struct
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from fastapi import WebSocket, WebSocketDisconnect
from PIL import Image

from slrzoo.errors import ClipError, EnvironmentFailure, UserError
from slrzoo.io.clip import Clip
from slrzoo.layouts import HOLISTIC
from slrzoo.runtime import Recognizer
from slrzoo.runtime.live import Live

FRAME_BYTES, FRAME_SIDE = 2**21, 1920
# Each camera holds a tracker, and most of a core while it sends.
MOST_CAMERAS = 4
MOST_TEACHERS, MOST_EXAMPLES, LONGEST_LABEL = 64, 200, 80
# Taught signs outlast their connection by so long, so that a reload loses nothing.
KEPT_SECONDS = 3600
_EXAMPLE_FRAMES, _WAITING_COMMANDS, _IDLE_SECONDS = 900, 16, 30
_HANDS = HOLISTIC.indices(HOLISTIC.part("hands"))
_DRAWN = list(dict.fromkeys([*HOLISTIC.key_points, *HOLISTIC.part("hands")]))
_SKELETON = {
    "points": _DRAWN,
    "bones": [[_DRAWN.index(end) for end in bone] for bone in HOLISTIC.bones if set(bone) <= set(_DRAWN)],
}
log = logging.getLogger(__name__)
Reply = dict[str, Any]


@dataclass
class Visitor:
    token: str = field(default_factory=secrets.token_urlsafe)
    model: Recognizer | None = None
    labels: list[str] = field(default_factory=list)  # one for each example
    sockets: int = 0
    last_seen: float = 0.0


def _frame(message: bytes) -> tuple[float, np.ndarray]:
    try:
        (seconds,) = struct.unpack_from("<d", message)
        with Image.open(io.BytesIO(message[8:]), formats=["JPEG"]) as image:
            if max(image.size) <= FRAME_SIDE and 0 <= seconds < 1e8:
                return seconds, np.asarray(image.convert("RGB"))
    except (struct.error, OSError, Image.DecompressionBombError):
        pass
    raise UserError(f"A frame must be a time and a JPEG of at most {FRAME_SIDE} pixels a side.")


class Session:
    """One socket. Its messages are handled one at a time."""

    def __init__(self, visitors: "Visitors", visitor: Visitor) -> None:
        self.visitors, self.visitor = visitors, visitor
        self.live: Live | None = None
        self.recording, self.size = False, (0, 0)
        self.example: list[tuple[float, np.ndarray]] = []

    @property
    def model(self) -> Recognizer:
        return self.visitor.model or self.visitors.model

    def _see(self, message: bytes) -> Reply:
        seconds, pixels = _frame(message)
        if not self.live:
            live = Live(self.model)
            if not self.visitors.cameras.acquire(blocking=False):
                return {"type": "busy"}
            self.live = live
        seen = self.live.see(pixels, seconds)
        if self.recording and len(self.example) < _EXAMPLE_FRAMES:
            self.example.append((seconds, seen.landmarks))
            self.size = pixels.shape[1], pixels.shape[0]
        points = seen.landmarks[HOLISTIC.indices(_DRAWN), :2].astype(float).round(4).tolist()
        return {
            "type": "frame",
            "seconds": seconds,
            "points": [xy if np.isfinite(xy).all() else None for xy in points],
            "hands": bool(np.isfinite(seen.landmarks[_HANDS]).any()),
            "signing": self.live.signing,
            "signs": [seen.sign.to_json()] if seen.sign and not self.recording else [],
        }

    def _finish(self) -> Reply:
        """End the stream. The next one uses whatever has been taught."""
        signs = []
        if self.live:
            signs = list(iter(self.live.finish, None))
            self.live.model = self.model
        return {"type": "finished", "signs": [] if self.recording else [sign.to_json() for sign in signs]}

    def _teach(self, label: object) -> Reply:
        if not (isinstance(label, str) and 0 < len(label := " ".join(label.split())) <= LONGEST_LABEL):
            raise UserError(f"Give the sign a name of 1 to {LONGEST_LABEL} characters.")
        if not self.example:
            raise UserError("Record an example first.")
        if len(self.visitor.labels) >= MOST_EXAMPLES:
            raise UserError(f"A visitor may teach {MOST_EXAMPLES} examples. Download the model.")
        times, frames = zip(*self.example, strict=True)
        clip = Clip(np.stack(frames), HOLISTIC, np.array(times), frame_size=self.size).evenly_spaced()
        self.visitors.keep(self.visitor, self.model.teach({label: [clip]}), label)
        self.example = []
        return self._finish() | {"type": "taught", "taught": self.visitor.labels}

    def _obey(self, message: str) -> Reply:
        try:
            command = json.loads(message)
        except (ValueError, RecursionError):
            command = None
        match command:
            case {"do": "record"}:
                reply = self._finish()
                self.recording, self.example = True, []
                return reply
            case {"do": "stop"}:
                self._finish()
                self.recording = False
                hands = any(np.isfinite(landmarks[_HANDS]).any() for _, landmarks in self.example)
                return {"type": "recorded", "hands": hands}
            case {"do": "finish"}:
                self.recording = False
                return self._finish()
            case {"do": "teach", "label": label}:
                return self._teach(label)
        raise UserError("The command is not known.")

    def handle(self, message: bytes | str) -> Reply:
        about = "frame" if isinstance(message, bytes) else "command"
        try:
            return self._see(message) if isinstance(message, bytes) else self._obey(message)
        except ClipError as error:
            return {"type": "error", "about": about, "error": f"The example cannot be used: {error.reason}."}
        except (UserError, EnvironmentFailure) as error:
            return {"type": "error", "about": about, "error": str(error)}

    def release(self) -> None:
        """Leave the camera's place to another visitor."""
        if self.live:
            self.live = None
            self.visitors.cameras.release()


class Visitors:
    """`model` is the served one, and never changes."""

    def __init__(self, model: Recognizer, name: str) -> None:
        self.model, self.name, self.cameras = model, name, threading.Semaphore(MOST_CAMERAS)
        self._teachers: dict[str, Visitor] = {}
        self._lock = threading.Lock()

    @cached_property
    def _why_no_camera(self) -> str:
        if self.model.streams or self.model.layout.positions_in(HOLISTIC) is None:
            return "This model cannot read a camera. Choose a file of the kind that it was trained on."
        return ""

    def _present(self) -> dict[str, Visitor]:
        with self._lock:
            recent = time.monotonic() - KEPT_SECONDS
            self._teachers = {t: v for t, v in self._teachers.items() if v.sockets or v.last_seen > recent}
            return self._teachers

    def taught(self, token: str | None) -> Recognizer | None:
        return visitor.model if (visitor := self._present().get(token or "")) else None

    def keep(self, visitor: Visitor, model: Recognizer, label: str) -> None:
        if not visitor.model and len(self._present()) >= MOST_TEACHERS:
            raise UserError("The server is busy with other visitors' signs. Try again later.")
        with self._lock:
            visitor.model, self._teachers[visitor.token] = model, visitor
            visitor.labels.append(label)

    async def _answer(
        self, socket: WebSocket, session: Session, inbox: deque[Any], news: asyncio.Event
    ) -> None:
        while True:
            try:
                await asyncio.wait_for(news.wait(), _IDLE_SECONDS)
            except TimeoutError:
                session.release()
            news.clear()
            while inbox:
                if (message := inbox.popleft()) is None:
                    return
                await socket.send_text(json.dumps(await asyncio.to_thread(session.handle, message)))

    async def _listen(self, socket: WebSocket, inbox: deque[Any], news: asyncio.Event) -> None:
        while (
            len(inbox) < _WAITING_COMMANDS and (got := await socket.receive())["type"] == "websocket.receive"
        ):
            message = got.get("text") or got.get("bytes") or ""
            if inbox and isinstance(message, bytes) and isinstance(inbox[-1], bytes):
                inbox.pop()  # a frame that a newer one overtakes is dropped
            inbox.append(message)
            news.set()
        inbox.clear()
        inbox.append(None)
        news.set()

    async def attend(self, socket: WebSocket, token: str | None) -> None:
        visitor = self._present().get(token or "") or Visitor()
        session, inbox, news = Session(self, visitor), deque[Any](), asyncio.Event()
        await socket.accept()
        listening = asyncio.create_task(self._listen(socket, inbox, news))
        visitor.sockets += 1
        try:
            hello = {"type": "hello", "visitor": visitor.token, "taught": visitor.labels, "model": self.name}
            about = {
                "signs": len(self.model.labels),
                "licence": self.model.licence,
                "no_camera": self._why_no_camera,
            }
            with suppress(WebSocketDisconnect):
                await socket.send_text(json.dumps(hello | about | _SKELETON))
                await self._answer(socket, session, inbox, news)
        finally:
            listening.cancel()
            session.release()
            visitor.sockets, visitor.last_seen = visitor.sockets - 1, time.monotonic()
