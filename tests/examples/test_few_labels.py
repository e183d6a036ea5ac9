import re
import runpy
import sys
from pathlib import Path

SCRIPT = str(Path(__file__).parents[2] / "examples" / "few_labels.py")


def test_the_codelength_raises_the_accuracy(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [SCRIPT, "--epochs=100"])
    runpy.run_path(SCRIPT, run_name="__main__")
    alone, with_codelength = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert with_codelength > alone + 2
