"""`slrzoo serve`"""

import logging
import signal
from argparse import ArgumentParser

from slrzoo.cli import options
from slrzoo.errors import require_range
from slrzoo.loading import model_file
from slrzoo.workers import cores

log = logging.getLogger(__name__)


def _announce(address: str, public: bool) -> None:
    print(address, flush=True)
    log.info("Open this address in a browser. Ctrl-C stops the server.")
    if public:
        log.warning("Anyone who can reach this machine can use the model, and download it.")


def run(parser: ArgumentParser, argv: list[str]) -> None:
    options.add_model(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="default: 8000; 0 takes a free one"
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name that clients use; may repeat",
    )
    parser.add_argument("--max-upload", type=float, default=100, metavar="MB", help="default: 100")
    parser.add_argument(
        "--workers", type=int, default=min(cores(), 4), metavar="N", help="uploads answered at once"
    )
    args = parser.parse_args(argv)
    require_range("--port", args.port, 0, 65535)
    require_range("--max-upload", args.max_upload, 0.001)
    require_range("--workers", args.workers, 1)

    from slrzoo.apps.server.run import serve

    model = model_file(args.model, ".onnx")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too ends the workers
    try:
        serve(model, args.host, args.port, args.allow_host, args.workers, args.max_upload, _announce)
    finally:
        signal.signal(signal.SIGTERM, before)
