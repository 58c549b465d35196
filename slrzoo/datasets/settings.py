"""A corpus from presets and `data` settings, with no torch."""

from collections.abc import Mapping, Sequence
from typing import Any

from slrzoo.datasets.corpus import Corpus
from slrzoo.presets import find_configs, parsing, read_yaml, signer_list

# These shape batches alone.
_BATCH_SETTINGS = ("batch_size", "min_batches", "num_workers")


def split_options(argv: Sequence[str]) -> list[str]:
    """`--name=value` as two arguments."""
    return [piece for arg in argv for piece in (arg.split("=", 1) if arg.startswith("--") else [arg])]


def extraction_for(model: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Any]:
    """The `data` settings that skip what a model does not read, unless the user has set them.

    Either mapping may lack a setting that has its default.
    """
    parts = model.get("parts")
    unread = parts and not {"face", "mouth"} & set(parts) and data.get("face") is None
    return {"face": False} if unread else {}


def data_section(configs: Sequence[str], settings: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The class that these presets or files name, if any, and their `data` settings under the given ones."""
    class_path = None
    found: dict[str, Any] = {}
    for path in (path for name in configs for path in find_configs(name)):
        section = read_yaml(path).get("data") or {}
        section = {"class_path": section} if isinstance(section, str) else dict(section)
        class_path = section.pop("class_path", class_path)
        found |= section.get("init_args", section)
    found |= settings
    return class_path, {name: value for name, value in found.items() if name not in _BATCH_SETTINGS}


def corpus_from(configs: Sequence[str], settings: Mapping[str, Any]) -> Corpus:
    """A value in `settings` may be text, as it is typed on a command line."""
    class_path, given = data_section(configs, settings)
    if class_path is None and set(given) == {"root"}:
        return Corpus(given["root"])
    from jsonargparse import ArgumentParser

    # Each DataModule of slrzoo's own has a corpus of its name.
    class_path = (
        (class_path or "Corpus").replace("slrzoo.data.", "slrzoo.datasets.").replace("SignData", "Corpus")
    )
    if isinstance(given.get("test_signers"), str):
        given["test_signers"] = signer_list(given["test_signers"])
    parser = ArgumentParser(exit_on_error=False)
    parser.add_subclass_arguments(Corpus, "data")
    with parsing():
        parsed = parser.parse_object({"data": {"class_path": class_path, "init_args": given}})
    corpus: Corpus = parser.instantiate(parsed)["data"]
    return corpus
