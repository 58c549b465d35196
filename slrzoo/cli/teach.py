"""`slrzoo teach`"""

import logging
from argparse import ArgumentParser
from pathlib import Path

from slrzoo.cli import options
from slrzoo.errors import some
from slrzoo.io.files import require_suffix
from slrzoo.loading import load

log = logging.getLogger(__name__)


def run(parser: ArgumentParser, argv: list[str]) -> None:
    options.add_model(parser)
    parser.add_argument("data", metavar="DATA", type=Path, help="the examples: any dataset that `fit` reads")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx", help="the taught model")
    parser.add_argument("--forget", action="store_true", help="drop the signs that MODEL knows")
    parser.add_argument("--aspect", help="frame width / height, as 16:9, for landmarks with no frame size")
    options.add_engine(parser)
    parser.epilog = options.DATA_SETTINGS
    args, settings = options.parse_with_settings(parser, argv)
    require_suffix("--out", args.out, ".onnx")

    model, examples = load(args.model), options.corpus(args.data, settings)
    model.engine = args.engine or examples.engine or model.engine
    taught = model.teach(examples, args.forget, args.aspect, skip_bad=True)
    replaced = args.out.exists()
    taught.save(args.out)
    if replaced:
        log.info("Replaced %s, all of whose signs and examples the new model has.", args.out)
    known = set() if args.forget else set(model.labels)
    new = [label for label in taught.labels if label not in known]
    print(f"Wrote {args.out}, which knows {len(taught.labels)} signs. New: {some(new) or 'none'}.")
    for terms in taught.licence:
        log.info("Licence: %s", terms)
