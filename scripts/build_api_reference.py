"""Write docs/api.md from the docstrings. With --check, fail if it is out of date."""

import inspect
import re
import sys
import textwrap
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs" / "api.md"
MODULES = ["nn", "functional", "transforms", "clustering", "datasets", "metrics", "plot"]
SECTION = re.compile(
    r"^(Args|Attributes|Returns|Raises|Shapes):\n((?:(?: {4}.*)?(?:\n|$))+)", re.MULTILINE
)
FORMULA = re.compile(r"^\.\. math::(.*(?:\n {4}.*)*)", re.MULTILINE)


def section(match):
    body = textwrap.dedent(match[2]).strip()
    if match[1] not in ("Returns", "Shapes"):
        body = re.sub(r"\n +", " ", body)
        body = re.sub(r"^([*\w, ]+):", r"- `\1`:", body, flags=re.MULTILINE)
    return f"**{match[1]}**\n\n{body}\n\n"


def markdown(docstring):
    text = FORMULA.sub(lambda match: f"```math\n{' '.join(match[1].split())}\n```", docstring)
    text = re.sub(r":math:`(.*?)`", r"$`\1`$", text)
    return SECTION.sub(section, text).strip()


def signature(name, thing):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def entry(name, thing):
    yield f"### {name}"
    if hasattr(thing, "_fields"):
        yield f"Named tuple: `{'`, `'.join(thing._fields)}`."
    elif not (inspect.isclass(thing) and issubclass(thing, Exception)):
        yield f"```text\n{textwrap.fill(signature(name, thing), 96, subsequent_indent='    ')}\n```"
    if thing.__doc__ and not thing.__doc__.startswith(f"{name}("):
        yield markdown(inspect.cleandoc(thing.__doc__))
    for member in vars(thing) if inspect.isclass(thing) else ():
        value = getattr(thing, member, None)
        if member.startswith("_") or not (callable(value) or isinstance(value, property)):
            continue
        if value.__doc__:
            title = member if isinstance(value, property) else signature(member, value)
            yield f"`.{title}`: {markdown(inspect.cleandoc(value.__doc__))}"


def paragraphs():
    yield "# API reference"
    yield "Built from the docstrings by `python scripts/build_api_reference.py`."
    for name in MODULES:
        module = import_module(f"neuromap_pyg.{name}")
        yield f"## {module.__name__}"
        for public in module.__all__:
            yield from entry(public, getattr(module, public))


if __name__ == "__main__":
    page = "\n\n".join(paragraphs()) + "\n"
    if "--check" not in sys.argv:
        PAGE.write_text(page, encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != page:
        sys.exit("docs/api.md is out of date: run python scripts/build_api_reference.py")
