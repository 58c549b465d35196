"""`slrzoo validate`"""

from argparse import ArgumentParser

from slrzoo.cli import test


def run(parser: ArgumentParser, argv: list[str]) -> None:
    test.run(parser, argv, split="val")
