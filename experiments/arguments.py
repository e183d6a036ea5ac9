"""From the arguments as users type them to overrides in Hydra's grammar."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

_INPUT_FILES = (
    "dataset.path",
    "dataset.labels",
    "dataset.features",
    "method.known",
    "method.previous",
)
_PATHS = (*_INPUT_FILES, "data_root", "folder", "output", "hydra.run.dir", "hydra.sweep.dir")
_TEXTS = (*_PATHS, "dataset.separator", "dataset.decimal", "dataset.comments", "report.title")
_OPTIONS = ("dataset.", "method.", "transform.", "model.")


def for_hydra(arguments: list[str], scratch: str) -> list[str]:
    """`scratch` is a folder that lasts as long as the run."""
    arguments = [_with_pipe_saved(argument, scratch) for argument in arguments]
    sweeping = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))
    # Hydra wants its overrides side by side, so those added here go next to the user's first.
    first = next((i for i, text in enumerate(arguments) if re.match(r"[^-].*=", text)), 0)
    keys = {argument.partition("=")[0].lstrip("+") for argument in arguments}
    if "dataset.path" in keys and "dataset" not in keys:
        arguments.insert(first, "dataset=file")
    if is_under_torchrun() and os.environ["RANK"] != "0":  # only the first rank has a folder
        arguments = [text for text in arguments if not text.startswith("hydra.run.dir=")]
        arguments.insert(first, "hydra.run.dir=.")
    return [as_override(argument, sweeping) for argument in arguments]


def is_under_torchrun() -> bool:
    """Schedulers and shells set `RANK` too, so it proves nothing alone."""
    return {"TORCHELASTIC_RUN_ID", "RANK", "MASTER_ADDR"} <= os.environ.keys()


def as_override(argument: str, sweeping: bool = False) -> str:
    """Any option can be set without `+`, and paths and other text need no quotes."""
    key, equals, value = argument.partition("=")
    name = key.lstrip("+")
    if not equals or not (name in _TEXTS or name.startswith(_OPTIONS)):
        return argument
    key = f"++{name}" if name.startswith(_OPTIONS) else key
    if value.startswith("~/"):  # shells leave it alone after a key with a dot
        value = os.path.expanduser(value)
    if name in _PATHS and value != "null" and os.path.exists(value):
        value = os.path.abspath(value) if value.startswith("~") else value  # no user's home
        # In the name of a file that exists, `${` starts no interpolation.
        literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
        return f"{key}={_quoted(literal)}"
    if name == "dataset.separator" and value == r"\t":
        value = "\t"
    is_sweep = sweeping and all(value.split(",")) and "," in value
    if _parses(value):
        keep = name not in _TEXTS or is_sweep or value == "null" or value.startswith(("'", '"'))
    else:  # a broken list or mapping gets Hydra's error
        keep = name not in _TEXTS and value.startswith(("[", "{"))
    if not keep:
        value = ",".join(map(_quoted, value.split(","))) if is_sweep else _quoted(value)
    return f"{key}={value}"


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([f"key={value}"])
    except HydraException:
        return False
    return True


def _with_pipe_saved(argument: str, scratch: str) -> str:
    """A pipe can be read once, and by this process alone, so the workers get a copy."""
    key, _, value = argument.partition("=")
    is_pipe = os.path.exists(value) and (Path(value).is_fifo() or value == "/dev/stdin")
    if key not in _INPUT_FILES or not is_pipe:
        return argument
    copy = Path(tempfile.mkdtemp(dir=scratch), Path(value).name)
    with open(value, "rb") as pipe, copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return f"{key}={copy}"
