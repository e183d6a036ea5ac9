import inspect
import pkgutil
from importlib.resources import files

import numpy as np
import pytest
import torch

hydra = pytest.importorskip("hydra")
from neuromap_pyg.experiments.arguments import as_override  # noqa: E402
from neuromap_pyg.experiments.build import build  # noqa: E402
from neuromap_pyg.experiments.execution.execute import execute  # noqa: E402
from neuromap_pyg.experiments.plan import plan  # noqa: E402

from neuromap_pyg import transforms  # noqa: E402


def names(group):
    folder = files("neuromap_pyg.configs") / group
    return sorted(file.name.removesuffix(".yaml") for file in folder.iterdir())


def cells(*overrides):
    with hydra.initialize_config_module("neuromap_pyg.configs"):
        arguments = [as_override(text) for text in ["device=cpu", "pictures=false", *overrides]]
        config = hydra.compose("config", arguments)
        return plan(config, dict(text.split("=", 1) for text in overrides), [])


def assert_arguments_fit(component):
    function = pkgutil.resolve_name(component.target)
    inspect.signature(function).bind_partial(**component.options)


@pytest.mark.parametrize("name", names("experiment"))
def test_every_experiment_plans(name, tmp_path):
    np.savez(tmp_path / "pair.npz", edge_index=[[0, 1], [1, 0]], x=np.eye(2), y=[0, 1])
    planned = cells(f"experiment={name}", "seeds=1", f"++folder={tmp_path}")
    assert len({(cell.dataset.label, cell.method.label) for cell in planned}) == len(planned) > 1
    for part in {repr(p): p for cell in planned for p in (cell.dataset, cell.method)}.values():
        assert_arguments_fit(part)


def test_every_data_set_names_its_loaders_arguments():
    chosen = [name for name in names("dataset") if name != "file"]
    planned = cells(f"datasets=[{','.join(chosen)}]", "method=louvain", "data_root=somewhere")
    assert [cell.dataset.alias for cell in planned] == chosen
    for cell in planned:
        assert_arguments_fit(cell.dataset)
        assert cell.dataset.options.get("root", "somewhere") == "somewhere"


def test_every_clustering_method_runs():
    planned = cells("dataset=karate", f"methods=[{','.join(names('method'))}]")
    assert len(planned) == len(names("method"))
    for cell in planned:
        if cell.task != "clustering":
            continue
        if "training" in inspect.signature(pkgutil.resolve_name(cell.method.target)).parameters:
            cell.method.options["training"] = {"epochs": 2}
        outcome = execute(cell, None)
        if cell.method.alias == "kmeans_ssgc":
            assert "features" in outcome["message"]
        else:
            assert outcome["status"] != "failed", outcome["traceback"]


@pytest.mark.parametrize("name", names("model"))
def test_every_model_replaces_the_encoder(name):
    paper, louvain = cells(
        "dataset=karate", "methods=[neuromap_paper_known_k,louvain]", f"model={name}"
    )
    assert paper.method.options["encoder"] == {"name": name, "hidden_channels": 512}
    assert louvain.method.options == {}


def test_every_transform_has_a_config_and_a_picture(tmp_path):
    built, points = set(), tmp_path / "points.npz"
    np.savez(points, x=np.random.default_rng(0).normal(size=(40, 2)))
    for name in names("transform"):
        dataset = ["dataset=karate"]
        if name == "nearest_neighbors":
            dataset = ["dataset=file", f"dataset.path={points}"]
        (cell,) = cells(*dataset, "method=louvain", f"transform={name}", "pictures=true")
        built.add(type(build(cell.transform.target, cell.transform.options)))
        outcome = execute(cell, tmp_path / name)
        assert (outcome["status"], outcome["notes"], outcome["warnings"]) == ("ok", [], [])
        assert (tmp_path / name / "transform.png").exists()
    public = [getattr(transforms, name) for name in transforms.__all__]
    assert built == {
        kind for kind in public if "__call__" in dir(kind) and hasattr(kind, "forward")
    }


def test_an_override_pins_a_grid_and_seeds_vary_slowest():
    planned = cells("experiment=lfr", "dataset.mu=0.45", "method=louvain", "seeds=[3,1]")
    assert [cell.seed for cell in planned] == [3] * 4 + [1] * 4
    assert {cell.dataset.options["mu"] for cell in planned} == {0.45}


def test_the_same_config_gives_the_same_scores():
    (cell,) = cells("dataset=lfr", "dataset.num_nodes=300", "dataset.mu=0.5", "method=neuromap")
    first = execute(cell, None)["rows"]
    torch.manual_seed(123)
    second = execute(cell, None)["rows"]
    assert [row["codelength"] for row in first] == [row["codelength"] for row in second]


def test_the_slurm_config_composes():
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    with hydra.initialize_config_module("neuromap_pyg.configs"):
        config = hydra.compose("config", ["hydra/launcher=slurm"], return_hydra_config=True)
    assert config.hydra.launcher._target_.endswith("SlurmLauncher")
    assert config.hydra.launcher.gpus_per_node == 1


def test_training_options_reach_whatever_trains():
    clusterer, model = cells("dataset=cora", "methods=[dmon,gcn]", "method.training.epochs=3")
    assert clusterer.method.options["training"] == {"epochs": 3}
    assert model.method.settings["training"]["epochs"] == 3
