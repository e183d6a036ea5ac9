import networkx
import pytest
import torch
from neuromap_pyg.experiments.cell import Cell, Component
from neuromap_pyg.experiments.execution.stopwatch import Stopwatch
from neuromap_pyg.experiments.graph_models import POOLERS, PoolingClassifier
from neuromap_pyg.experiments.tasks import graph_classification, node_classification
from neuromap_pyg.experiments.tasks.collator import Collator
from neuromap_pyg.experiments.tasks.training import Training, accuracy
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_networkx

from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.transforms import AddCommunityHierarchy, CentralityLifting
from tests.pooled_graphs import assorted_graphs

MODELS = "neuromap_pyg.experiments"
HIERARCHY = {"_target_": "neuromap_pyg.transforms.AddCommunityHierarchy"}


def score(task, dataset, device, target, options, **settings):
    method = Component("method", f"{MODELS}.{target}", options, settings=settings)
    cell = Cell(Component("data", ""), None, method, 0, str(device), "0")
    stopwatch = Stopwatch(0, device, lambda used: None, may_repeat=False)
    return task.run(cell, dataset, stopwatch, None)["rows"][0]["test_score"]


def pooling_score(pooling, graphs, device, *transforms):
    options = {"pooling": pooling, "channels": 16, "dropout": 0.0}
    settings = {
        "transform": [*transforms, HIERARCHY],
        "training": {"epochs": 12, "batch_size": 8, "select_by": "loss"},
    }
    target = "graph_models.PoolingClassifier"
    return score(graph_classification, graphs, device, target, options, **settings)


@pytest.mark.parametrize("pooling", POOLERS)
def test_each_pooler_tells_wheels_from_cycles(pooling, device):
    graphs = [
        from_networkx(shape(size)).update({"y": torch.tensor([label])})
        for label, shape in enumerate([networkx.cycle_graph, networkx.wheel_graph])
        for size in [6, 7, 8, 9, 10] * 4
    ]
    assert pooling_score(pooling, graphs, device) == 1


@pytest.mark.parametrize("pooling", POOLERS)
def test_each_pooler_sees_edge_features(pooling, device):
    graphs = [from_networkx(networkx.cycle_graph(12)) for _ in range(40)]
    for index, graph in enumerate(graphs):
        graph.y, graph.edge_attr = torch.tensor([index % 2]), torch.full((24, 1), index % 2)
    assert pooling_score(pooling, graphs, device) == 1


@pytest.mark.parametrize(
    ("model", "options", "transform"),
    [
        ("GCN", {}, "AddPageRank"),
        ("GCN", {"codelength_weight": 0.3}, "AddFlow"),
        ("GCN", {"edge_scores": "edge_jaccard"}, "AddEdgeSimilarity"),
        ("HypergraphNetwork", {}, "CentralityLifting"),
    ],
)
def test_each_node_model_learns_planted_classes(model, options, transform, device):
    graph = planted_graph(300, 1500, 3, 8, mixing=0.1, signal=4.0)
    part = torch.arange(300) % 3
    masks = {"train_mask": part == 0, "val_mask": part == 1, "test_mask": part == 2}
    data = Data(graph.x, graph.edge_index, y=graph.y, **masks)
    settings = {
        "transform": {"_target_": f"neuromap_pyg.transforms.{transform}"},
        "training": {"epochs": 30, "learning_rate": 0.05},
    }
    assert (
        score(node_classification, data, device, f"node_models.{model}", options, **settings) > 0.9
    )


@pytest.mark.parametrize("pooling", POOLERS)
def test_each_pooler_sees_the_weights_that_a_transform_gives(pooling, device):
    """All degrees are 2, so without weights no GIN tells two triangles from a hexagon."""
    shapes = [networkx.cycle_graph(6), networkx.circulant_graph(6, [2])]
    graphs = [from_networkx(shapes[i % 2]).update({"y": torch.tensor([i % 2])}) for i in range(40)]
    similarity = {"attr_name": "edge_weight", "reweight": True}
    transform = {"_target_": "neuromap_pyg.transforms.AddEdgeSimilarity", **similarity}
    assert pooling_score(pooling, graphs, device, transform) == 1


@pytest.mark.parametrize("pooling", POOLERS)
def test_each_pooler_takes_graphs_without_links(pooling, device):
    graphs = [AddCommunityHierarchy()(graph) for graph in assorted_graphs(False) if graph.num_nodes]
    model = PoolingClassifier(5, 2, 8, pooling, edge_channels=3).to(device, torch.float64)
    logits, loss = model(Batch.from_data_list(graphs).to(device))
    assert (logits + loss).isfinite().all()


@pytest.mark.parametrize(
    "transform",
    [
        AddCommunityHierarchy(2),
        CentralityLifting(),
        lambda graph: graph.update({"root_index": torch.tensor([0])}),
    ],
)
def test_the_collator_gives_pygs_batches(transform):
    graphs = [transform(graph) for graph in assorted_graphs(directed=True) if graph.num_nodes]
    collate = Collator(graphs)
    for chosen in [5, 0, 3, 1], [2], [2]:
        batch = collate(torch.tensor(chosen))
        assert_close(batch.to_dict(), Batch.from_data_list([graphs[i] for i in chosen]).to_dict())
        assert batch.num_graphs == len(chosen)


def test_folds_are_disjoint_stratified_and_test_each_graph_once():
    classes = (torch.arange(100) < 30).long()
    splits = [graph_classification.fold_split(classes, seed) for seed in range(10)]
    for split in splits:
        assert sorted(torch.cat(list(split.values())).tolist()) == list(range(100))
        assert classes[split["test"]].sum() == 3
    assert sorted(torch.cat([split["test"] for split in splits]).tolist()) == list(range(100))


def test_the_epoch_is_chosen_on_validation_and_tested_once():
    model, asked = torch.nn.Linear(1, 2), []
    model.weight.data.zero_()
    model.bias.data = torch.tensor([0.35, -0.35])
    # Training pulls towards class 1, which validation never wants and the test set does.
    wanted = {"train": 1, "valid": 0, "test": 1}

    def outputs(split):
        asked.append(split)
        yield model(torch.zeros(1, 1)), torch.tensor([wanted[split]]), 0.0

    result = Training(epochs=50, patience=10, learning_rate=0.1).fit(model, outputs, accuracy)
    assert result == {"test_score": 0, "validation_score": 1, "epoch": 1}
    assert (asked.count("train"), asked.count("test"), asked[-1]) == (11, 1, "test")


@pytest.mark.parametrize(("trial_epochs", "epochs_run"), [(None, 18), (2, 10)])
def test_the_learning_rate_is_chosen_on_validation(trial_epochs, epochs_run):
    def fit(**options):
        model, asked = torch.nn.Linear(1, 2), []
        model.bias.data = torch.tensor([1.0, -1.0])

        def outputs(split):
            asked.append(split)
            yield model(torch.zeros(1, 1)), torch.tensor([1]), 0.0

        result = Training(6, cosine_decay=True, **options).fit(model, outputs, accuracy)
        return result, model.bias, asked

    result, bias, asked = fit(learning_rate=[0.01, 0.5, 0.1], trial_epochs=trial_epochs)
    alone, expected_bias, _ = fit(learning_rate=0.5)
    assert result == alone | {"learning_rate": 0.5}
    assert torch.equal(bias, expected_bias)
    assert (asked.count("train"), asked.count("test")) == (epochs_run, 1)


def test_a_rate_that_diverges_loses_unless_it_is_the_only_one():
    def fit(rates):
        model = torch.nn.Linear(1, 2)

        def outputs(split):
            yield model(torch.tensor([[1e20]])), torch.tensor([0]), model.weight.sum()

        return Training(2, learning_rate=rates).fit(model, outputs, accuracy)

    assert fit([1e30, 0.1])["learning_rate"] == fit([0.1, 1e30])["learning_rate"] == 0.1
    with pytest.raises(ValueError, match="diverged"):
        fit([1e30])
