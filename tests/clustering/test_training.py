import pytest
import torch

from neuromap_pyg.clustering._neural.training import Schedule, progress_bar, train
from neuromap_pyg.clustering.labels import labels_of_scores, majority


def scripted(losses, patience, device="cpu"):
    """Train a weight that rises by about 1 a step, while the loss follows `losses`."""
    model, values = torch.nn.Linear(1, 1, bias=False, device=device), iter(losses)
    torch.nn.init.zeros_(model.weight)

    def loss():
        return (model.weight.detach() - model.weight).sum() + next(values)

    schedule, bar = Schedule(len(losses), patience, 1.0), progress_bar("", False)
    history = train(model, loss, schedule, bar, stochastic=False)
    return round(model.weight.item()), history


def test_keeps_the_best_state_and_ignores_epochs_after_patience_ended(device):
    losses = [5, 4, 4.5, 3, 3.5, 3, 3.5, 1, *[0] * 30]
    assert scripted(losses, 3, device) == (3, losses[:7])
    assert scripted(losses, 4, device) == (8, losses[:13])


def test_a_nan_is_never_the_best_loss():
    assert scripted([2, float("nan"), 1, float("nan")], 5)[0] == 2
    with pytest.raises(ValueError, match="never finite"):
        scripted([float("nan")] * 3, 5)


def test_a_stochastic_model_is_scored_in_evaluation_mode():
    model = torch.nn.Linear(1, 1)

    def loss():
        return 0 * model.weight.sum() + model.training

    bar = progress_bar("", False)
    assert train(model, loss, Schedule(2, 5, 0.1), bar, stochastic=True) == [0, 0]
    assert not model.training


def test_empty_columns_are_dropped_or_take_the_cheapest_spare_node():
    scores = torch.tensor([[5.0, 0, 1, 0], [5, 0, 4, 0], [0, 0, 4.9, 5], [5, 3, 0, 0]])
    labels, columns = labels_of_scores(scores, fill=False)
    assert (labels.tolist(), columns.tolist()) == ([0, 0, 1, 0], [0, 3])
    assert labels_of_scores(scores, fill=True)[0].tolist() == [0, 2, 3, 1]


def test_majority_weighs_votes():
    groups, labels = torch.tensor([0, 0, 0, 2, 2]), torch.tensor([1, 1, 3, 4, 2])
    assert majority(groups, labels, torch.tensor([1.0, 1, 3, 1, 1]), 3).tolist() == [3, -1, 2]
