"""Start the server."""

import ipaddress
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn

from slrzoo.apps.server.api import create_app
from slrzoo.apps.server.gate import Gate
from slrzoo.apps.server.uploads import Uploads
from slrzoo.apps.server.visitors import FRAME_BYTES, Visitors
from slrzoo.errors import UserError
from slrzoo.loading import load


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). Choose another `host` or `port`."
        ) from None


def serve(
    model: Path,
    host: str,
    port: int,
    names: Sequence[str],
    workers: int,
    upload_mb: float,
    started: Callable[[str, bool], None],
) -> None:
    """Until interrupted. `started` gets the address, and whether other machines can reach it."""
    visitors = Visitors(load(model), model.parent.name if model.name == "best.ckpt" else model.stem)
    with _listen(host, port) as listener, Uploads(model, workers) as uploads:
        # asyncio does not set this on a socket that it is handed, and each reply would wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address, port = listener.getsockname()[:2]
        public = not ipaddress.ip_address(address).is_loopback
        names = [host, *names, *[socket.gethostname()] * public]
        config = uvicorn.Config(
            Gate(create_app(visitors, uploads, upload_mb), names, public, upload_mb),
            log_level="error",
            lifespan="off",
            ws="websockets-sansio",
            ws_max_size=FRAME_BYTES,
            ws_per_message_deflate=False,  # JPEG does not shrink
            timeout_graceful_shutdown=2,
        )
        started(f"http://{f'[{host}]' if ':' in host else host}:{port}", public)
        uvicorn.Server(config).run([listener])
