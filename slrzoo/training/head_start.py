"""Have the workers extract a run's first videos during the seconds in which torch is imported.

The settings cannot be parsed yet, so they are guessed. All that this leaves is entries in the cache, under
the recipe that made them: a wrong guess costs time and changes no result. This module imports no torch.
"""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import yaml

from slrzoo.datasets import SignDataset
from slrzoo.datasets.settings import corpus_from, data_section, extraction_for, split_options
from slrzoo.devices import has_gpu_driver
from slrzoo.io.clip import Source
from slrzoo.io.discovery import is_video
from slrzoo.io.placement import say_once
from slrzoo.presets import DEFAULT_MODEL, find_config, find_configs, read_yaml
from slrzoo.workers import AHEAD, Executor, LocalExecutor

# A dataset with no video among so many of its first files is not listed twice to look for one.
_FILES_TO_LOOK_AT = 200


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """The run itself will give these notes."""
    log = logging.getLogger(name)
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _has_videos(root: Path) -> bool:
    files = (root.parent if root.is_file() else root).rglob("*.*")
    return any(map(is_video, islice(files, _FILES_TO_LOOK_AT)))


def _guess(arguments: Sequence[str], executor: Executor) -> SignDataset | None:
    """The dataset that the run will open, if it has videos and no checkpoint has a say in their recipe."""
    given = [
        (name[2:].replace("init_args.", ""), value)
        for name, value in pairwise([*split_options(arguments), ""])
        if name.startswith("--")
    ]
    names, configs = [name for name, _ in given], [value for name, value in given if name == "config"]
    files = [read_yaml(path) for name in configs for path in find_configs(name)]
    if not any("class_path" in str(file.get("model")) for file in files):
        configs, files = [DEFAULT_MODEL, *configs], [read_yaml(find_config(DEFAULT_MODEL)), *files]
    plain = all(name in ("config", "name", "seed") or ("." in name and "help" not in name) for name in names)
    if not plain or names.count("data.root") > 1 or any(file.get("init") for file in files):
        return None
    model: dict[str, Any] = {}
    for section in (file["model"] for file in files if isinstance(file.get("model"), dict)):
        model |= section.get("init_args", section)
    model |= {name[6:]: yaml.safe_load(value) for name, value in given if name.startswith("model.")}
    settings = {name[5:]: value for name, value in given if name.startswith("data.")}
    data = data_section(configs, settings)[1]
    if not _has_videos(Path(data["root"]).expanduser()):
        return None
    return corpus_from(configs, settings | extraction_for(model, data)).open(executor=executor)


def _first_videos(arguments: Sequence[str], executor: Executor) -> tuple[SignDataset | None, list[Source]]:
    try:
        with _quiet("slrzoo"):
            dataset = _guess(arguments, executor)
            sources = dataset.corpus.sources[: AHEAD * executor.slots()] if dataset else []
    except Exception:  # the run meets the same mistake, and explains it
        return None, []
    finally:
        say_once.cache_clear()
    # Cuts of one recording are tracked together, so a part of them would come out otherwise.
    return dataset, [s for s in sources if is_video(s.path) and (s.start, s.end) == (None, None)]


@contextmanager
def head_start(arguments: Sequence[str], executor: Executor) -> Iterator[Executor]:
    """Extract while the block runs. Gives the executor for the run, whose workers have then started."""
    dataset = None
    videos: list[Source] = []
    if isinstance(executor, LocalExecutor) and "torch" not in sys.modules and "LOCAL_RANK" not in os.environ:
        executor = executor.keeping_workers()
        dataset, videos = _first_videos(arguments, executor)
    if not (dataset and videos) or has_gpu_driver():  # which only torch can use
        yield executor
        return
    with closing(dataset.reader.read_all(videos)) as clips:  # type: ignore[type-var]
        with _quiet("slrzoo.extract.cache"):
            next(clips)  # the others are queued by now
        yield executor
