"""Community detection by gradient descent on the map equation."""

import time
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from neuromap_pyg.clustering.base import Clusterer, check_seed, resolve_device
from neuromap_pyg.clustering.embedding import fit_embedding
from neuromap_pyg.clustering.head import fit_head
from neuromap_pyg.clustering.memberships import soft_memberships
from neuromap_pyg.clustering.network import (
    Architecture,
    fit_network,
    network_inputs,
    to_architecture,
)
from neuromap_pyg.clustering.neural_inputs import checked_counts, constant_inputs
from neuromap_pyg.clustering.partition import labels_of_scores
from neuromap_pyg.clustering.search import search_modules
from neuromap_pyg.clustering.structure import structural_features
from neuromap_pyg.clustering.training import (
    Schedule,
    Training,
    draw_seed,
    isolated_run,
    progress_bar,
    to_settings,
)
from neuromap_pyg.functional.flow import compute_flow
from neuromap_pyg.functional.graph import Graph
from neuromap_pyg.functional.map_equation import codelength


class Neuromap(Clusterer):
    """Community detection by gradient descent on the map equation."""

    def __init__(
        self,
        num_clusters: int | None = None,
        max_clusters: int | None = None,
        encoder: str | Mapping[str, Any] | Architecture | nn.Module = "auto",
        markov_time: float | str = "auto",
        refine: bool | str = "auto",
        device: str | torch.device = "auto",
        *,
        training: Mapping[str, Any] | Training | None = None,
        flow: Mapping[str, Any] | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> None:
        self.num_clusters = num_clusters
        self.max_clusters = max_clusters
        self.encoder = encoder
        self.markov_time = markov_time
        self.refine = refine
        self.device = device
        self.training = training
        self.flow = flow
        self.seed = seed
        self.progress = progress

    def _cluster(self, graph: Graph, x: Tensor | None) -> Tensor:
        exact, cap = checked_counts(self.num_clusters, self.max_clusters, graph.num_nodes)
        training = to_settings(Training, self.training, "training")
        device, home = resolve_device(self.device), graph.device
        with (
            isolated_run(check_seed(self.seed), device),
            progress_bar("Neuromap", self.progress) as bar,
        ):
            graph, features = constant_inputs(graph, x, device)
            self.markov_time_ = 1.0 if self.markov_time == "auto" else float(self.markov_time)
            flow = compute_flow(graph, **(self.flow or {}), markov_time=self.markov_time_)

            def loss(logits: Tensor) -> Tensor:
                return codelength(flow, logits, from_logits=True)

            if self.encoder == "auto":
                fitted = None if features is None else fit_embedding(graph.undirected, features)
                count = exact or min(cap or 64, round(2 * graph.num_nodes**0.5), graph.num_nodes)
                rows = (
                    fitted[1]
                    if fitted
                    else structural_features(graph.undirected, min(2 * count, 64))
                )
                head, self.history_ = fit_head(
                    rows,
                    lambda head: loss(head(rows)),
                    count,
                    bool(exact),
                    training.over(Schedule(30 if exact else 80, 10, 0.03 if exact else 0.05)),
                    bar,
                )
                logits = head(rows).detach()
            else:
                encoder = to_architecture(self.encoder)
                _, logits, self.history_ = fit_network(
                    encoder,
                    graph,
                    network_inputs(encoder, graph, features),
                    loss,
                    num_clusters=exact,
                    max_clusters=cap,
                    training=training,
                    bar=bar,
                )
            labels, columns = labels_of_scores(logits, fill=exact is not None)
            self.assignments_ = logits[:, columns].softmax(1).to(home)
            self.unrefined_labels_, self.refine_seconds_ = None, 0.0
            if self.refine is True or (
                self.refine == "auto" and features is None and not exact and not cap
            ):
                started = time.perf_counter()
                self.unrefined_labels_ = labels.to(home)
                labels = search_modules(flow, labels, seed=draw_seed())
                self.refine_seconds_ = time.perf_counter() - started
                self.assignments_ = soft_memberships(flow, labels).to_dense().to(home)
            self.codelength_ = float(
                codelength(compute_flow(graph, **(self.flow or {})).double(), labels)
            )
        return labels
