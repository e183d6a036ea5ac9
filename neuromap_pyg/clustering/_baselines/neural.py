"""Other clustering losses on Neuromap's encoders and training loop."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from neuromap_pyg._graph.checks import check_seed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering._neural.encoder_fit import (
    Architecture,
    fit_network,
    network_inputs,
    to_architecture,
)
from neuromap_pyg.clustering._neural.inputs import checked_counts, constant_inputs
from neuromap_pyg.clustering._neural.randomness import seeded
from neuromap_pyg.clustering._neural.training import (
    Training,
    progress_bar,
    to_settings,
)
from neuromap_pyg.clustering.base import Clusterer, resolve_device
from neuromap_pyg.clustering.labels import labels_of_scores
from neuromap_pyg.functional import _cluster_losses as cluster_losses
from neuromap_pyg.functional._cluster_losses import Loss


class NeuralBaseline(Clusterer):
    """An encoder trained on a loss of its assignments.

    The protocol is that of `The Map Equation Goes Neural <https://arxiv.org/abs/2310.01144>`__.
    The loss sees a directed graph as A + Aᵀ; messages follow the links. Weights are honoured.

    Args:
        num_clusters: The exact number of clusters.
        max_clusters: The number of output channels otherwise; by default √N, at most 256.
        encoder: As for `Neuromap`, like `device`, `training`, `seed` and `progress`.

    Attributes:
        assignments_: [N, k], in the order of the labels.
        history_: The loss of each epoch of the restart that was kept.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from neuromap_pyg.clustering import DMoN
        >>> len(DMoN(4, training={"epochs": 5}).fit(KarateClub()[0]).history_)
        5
    """

    _softmax: ClassVar[bool] = True

    def __init__(
        self,
        num_clusters: int | None = None,
        max_clusters: int | None = None,
        encoder: str | Mapping[str, Any] | Architecture | nn.Module = "gcn",
        device: str | torch.device = "auto",
        *,
        training: Mapping[str, Any] | Training | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> None:
        self.num_clusters = num_clusters
        self.max_clusters = max_clusters
        self.encoder = encoder
        self.device = device
        self.training = training
        self.seed = seed
        self.progress = progress

    @torch.inference_mode(False)  # the graph's tensors enter the backward pass
    def fit(self, data: Any, y: None = None) -> Self:
        return super().fit(data)

    @abstractmethod
    def _loss(self, adjacency: Csr) -> Loss:
        """The loss as a function of the assignments."""

    def _cluster(self, graph: Graph, x: Tensor | None) -> Tensor:
        exact, cap = checked_counts(self.num_clusters, self.max_clusters, graph.num_nodes)
        encoder, home = to_architecture(self.encoder), graph.device
        training = to_settings(Training, self.training, "training")
        device = resolve_device(self.device)
        with (
            seeded(check_seed(self.seed), device, isinstance(encoder, nn.Module)) as generator,
            torch.enable_grad(),
            progress_bar(type(self).__name__, self.progress) as bar,
        ):
            graph, features = constant_inputs(graph, x, device)
            in_units = graph.with_unit_weights()
            loss = self._loss(in_units.undirected)
            graph = in_units if isinstance(encoder, Architecture) else graph
            _, logits, self.history_ = fit_network(
                encoder,
                graph,
                network_inputs(encoder, graph, features, generator),
                lambda logits: loss(self._assign(logits)),
                num_clusters=exact,
                max_clusters=cap,
                training=training,
                bar=bar,
                generator=generator,
                tempered=self._softmax,
            )
        labels, columns = labels_of_scores(logits, fill=exact is not None)
        self.assignments_ = self._assign(logits[:, columns]).to(home)
        return labels

    def _assign(self, logits: Tensor) -> Tensor:
        return logits.softmax(1) if self._softmax else logits.relu()


class DMoN(NeuralBaseline):
    """Modularity with a term against collapse (`Tsitsulin et al., 2023
    <https://arxiv.org/abs/2006.16904>`__): `−tr(Sᵀ(A − ddᵀ / 2m)S) / 2m + √K ‖Σ_i s_i‖ / N − 1`.

    Arguments and attributes are those of `NeuralBaseline`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> DMoN(4, training={"epochs": 5}).fit(KarateClub()[0]).assignments_.shape
        torch.Size([34, 4])
    """

    def _loss(self, adjacency: Csr) -> Loss:
        return cluster_losses.dmon_loss(adjacency)


class MinCut(NeuralBaseline):
    """The relaxed normalised cut (`Bianchi et al., 2020 <https://arxiv.org/abs/1907.00481>`__).

    The loss is `−tr(SᵀAS) / tr(SᵀDS) + ‖SᵀS / ‖SᵀS‖ − I / √K‖`.
    Arguments and attributes are those of `NeuralBaseline`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> MinCut(4, training={"epochs": 5}).fit(KarateClub()[0]).assignments_.shape
        torch.Size([34, 4])
    """

    def _loss(self, adjacency: Csr) -> Loss:
        return cluster_losses.mincut_loss(adjacency)


class Ortho(NeuralBaseline):
    """MinCut's orthogonality term (`Bianchi et al., 2020 <https://arxiv.org/abs/1907.00481>`__).

    The loss is `‖SᵀS / ‖SᵀS‖ − I / √K‖` alone, so only the encoder sees links.
    Arguments and attributes are those of `NeuralBaseline`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> Ortho(4, training={"epochs": 5}).fit(KarateClub()[0]).assignments_.shape
        torch.Size([34, 4])
    """

    def _loss(self, adjacency: Csr) -> Loss:
        return cluster_losses.ortho_loss


class DiffPool(NeuralBaseline):
    """Link prediction and entropy (`Ying et al., 2018 <https://arxiv.org/abs/1806.08804>`__).

    The loss is `‖A − SSᵀ‖ / N² + mean H(s_i)`.
    Arguments and attributes are those of `NeuralBaseline`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> DiffPool(4, training={"epochs": 5}).fit(KarateClub()[0]).assignments_.shape
        torch.Size([34, 4])
    """

    def _loss(self, adjacency: Csr) -> Loss:
        return cluster_losses.diffpool_loss(adjacency)


class NOCD(NeuralBaseline):
    """Overlapping communities (`Shchur and Günnemann, 2019 <https://arxiv.org/abs/1909.12201>`__).

    The loss is the balanced Bernoulli–Poisson one. Rows of `assignments_` need not sum to 1.
    Arguments and attributes are those of `NeuralBaseline`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> NOCD(4, training={"epochs": 5}).fit(KarateClub()[0]).assignments_.shape
        torch.Size([34, 4])
    """

    _softmax = False

    def _loss(self, adjacency: Csr) -> Loss:
        return cluster_losses.nocd_loss(adjacency)
