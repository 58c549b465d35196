"""Messages name a setting in backticks. The command line shows it as the option that sets it."""

import logging
import re
from argparse import ArgumentParser

_SETTING = re.compile(r"(data|model|trainer)(\.[A-Za-z_]\w*)+")
_FILE = re.compile(
    r".*\.(onnx|ckpt|pth?|safetensors|py|ya?ml|json|csv|tsv|txt|xlsx?|parquet|np[yz]|mat|pose|eaf|srt|vtt"
    r"|html|md|zip|mp4|mov|avi|mkv|webm|png|jpe?g)",
    re.IGNORECASE,
)


class OptionNames(logging.Formatter):
    """Rewrites errors and log lines for the command that `parser` belongs to."""

    def __init__(self, parser: ArgumentParser) -> None:
        super().__init__()
        self.parser = parser

    def _option(self, quoted: re.Match[str]) -> str:
        name, value = quoted[1], quoted[2] or ""
        if _SETTING.fullmatch(name) and not _FILE.fullmatch(name):
            return f"--{name}{value}"
        own = re.findall(r"--[\w.-]+", self.parser.format_usage())
        option = next((f"--{form}" for form in (name, name.replace("_", "-")) if f"--{form}" in own), None)
        return f"{option}{value}" if option else quoted[0]

    def rewrite(self, message: str) -> str:
        return re.sub(
            r"`([\w.-]+)([ =][^`\n]+)?`|`[^`\n]*`", lambda m: self._option(m) if m[1] else m[0], message
        )

    def format(self, record: logging.LogRecord) -> str:
        return self.rewrite(super().format(record))
