import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("neuromap_pyg/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]
PUBLIC_NAMES = [
    (page.stem, name)
    for page in sorted(ROOT.glob("docs/api/*.rst"))
    for name in import_module(f"neuromap_pyg.{page.stem}").__all__
]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", text):
        assert (page.parent / target).exists(), f"{page.name} links to the missing {target}"
    namespace = {"__name__": "example"}
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        padding = "\n" * text.count("\n", 0, block.start(1))  # tracebacks give the page's lines
        exec(compile(padding + block[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("module_name", MODULES_WITH_EXAMPLES)
def test_docstring_examples_give_what_they_show(module_name, tmp_path_factory, monkeypatch):
    module = import_module(module_name)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(module):
        # A reader has imported the documented name, and nothing else of its module.
        name = example.name.removeprefix(f"{module_name}.").partition(".")[0]
        example.globs = {"__name__": "example", name: getattr(module, name, None)}
        monkeypatch.chdir(tmp_path_factory.mktemp("example"))
        runner.run(example)
    pyplot.close("all")
    assert runner.tries > 0
    assert runner.failures == 0


def test_the_reference_lists_every_public_name():
    subpackages = {path.parent.name for path in ROOT.glob("neuromap_pyg/[!_]*/__init__.py")}
    assert {subpackage for subpackage, _ in PUBLIC_NAMES} == subpackages
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    listed = re.findall(r"`(?:\w+\.)?(\w+)`", page)
    assert {name for _, name in PUBLIC_NAMES} <= set(listed)


@pytest.mark.parametrize(("subpackage", "name"), PUBLIC_NAMES)
def test_a_public_name_has_an_example_and_describes_its_arguments(subpackage, name):
    public = getattr(import_module(f"neuromap_pyg.{subpackage}"), name)
    classes = public.__mro__ if inspect.isclass(public) else ()
    if Exception in classes or tuple in classes:  # errors and results, shown by what gives them
        assert public.__doc__
        return
    assert ">>> " in public.__doc__
    if name in ("Flow", "LiftedData"):  # results too, which users do not construct
        return
    # A base class may describe the arguments, and one entry may name several.
    owners = [public, *(base for base in classes if base.__module__.startswith("neuromap_pyg"))]
    text = "\n".join(inspect.cleandoc(owner.__doc__ or "") for owner in owners)
    entries = " ".join(re.findall(r"^Args:\n((?: {4}.*\n?)+)", text, re.MULTILINE))
    described = set(re.findall(r"\w+(?=[:,`])", entries))
    assert set(inspect.signature(public).parameters) <= described
