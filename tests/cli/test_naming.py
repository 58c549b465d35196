from argparse import ArgumentParser

import pytest

from slrzoo.cli.naming import OptionNames


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Set `data.layout` or `model.lr`.", "Set --data.layout or --model.lr."),
        ("Use `trainer.precision 32`.", "Use --trainer.precision 32."),
        ("Choose another `out`, or `no_face`.", "Choose another --out, or --no-face."),
        ("`model.onnx` and `data.CSV` are files", None),
        ("`top` is no option here, nor is `slrzoo fit`", None),
        ("`a: b`out`c: d`", None),
    ],
)
def test_settings_are_shown_as_options(message, shown):
    parser = ArgumentParser()
    parser.add_argument("--out")
    parser.add_argument("--no-face")
    assert OptionNames(parser).rewrite(message) == (shown or message)


def test_an_error_names_the_running_commands_option(cli, tmp_path):
    (tmp_path / "a.npz").touch()
    assert "--out" in cli.error("extract", tmp_path, "--out", tmp_path / "inside")
