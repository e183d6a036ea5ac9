import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def versions(lines, operator):
    required = [Requirement(line) for line in lines if not line.startswith("#")]
    return {
        each.name: next((s.version for s in each.specifier if s.operator == operator), None)
        for each in required
    }


def test_every_declared_lowest_version_is_the_one_that_ci_installs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = versions(project["dependencies"], ">=")
    for extra in "infomap", "parquet", "xlsx", "launchers":
        declared |= versions(project["optional-dependencies"][extra], ">=")
    pins = {}
    for file in "constraints.txt", "constraints-lowest.txt":
        pins |= versions((ROOT / file).read_text().splitlines(), "==")
    del declared["torch"]  # see constraints-lowest.txt
    for name, lowest in declared.items():
        assert lowest is not None, f"{name} has no lowest version"
        assert Version(lowest) == Version(pins.get(name, "0")), f"CI does not pin {name} {lowest}"
