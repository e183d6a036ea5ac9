"""Neuromap's interface, and a fit from start to end."""

import inspect
import time
import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from neuromap_pyg._graph.checks import check_seed
from neuromap_pyg._graph.convert import GraphLike, to_single_links
from neuromap_pyg._graph.features import Features, features_of
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.shard import share_graph
from neuromap_pyg._graph.typed import split_by_type
from neuromap_pyg.clustering._estimator import check_is_fitted
from neuromap_pyg.clustering._guidance.clusterer import GuidedClusterer
from neuromap_pyg.clustering._guidance.ids import renamed_assignments, renamed_levels
from neuromap_pyg.clustering._guidance.inputs import Guidance, PartialLabels
from neuromap_pyg.clustering._guidance.neuromap_fit import GuidedFit
from neuromap_pyg.clustering._neural.checkpoint import Checkpoint
from neuromap_pyg.clustering._neural.encoder_fit import Architecture, to_architecture
from neuromap_pyg.clustering._neural.inputs import checked_counts, constant_inputs
from neuromap_pyg.clustering._neural.randomness import seeded
from neuromap_pyg.clustering._neural.scale import Scale
from neuromap_pyg.clustering._neural.training import (
    Training,
    progress_bar,
    to_settings,
)
from neuromap_pyg.clustering._neuromap.candidates import default_result
from neuromap_pyg.clustering._neuromap.fitted import model_file
from neuromap_pyg.clustering._neuromap.fitted.levels import nested_levels
from neuromap_pyg.clustering._neuromap.fitted.memberships import soft_memberships
from neuromap_pyg.clustering._neuromap.fitted.predictors import (
    LinkPredictor,
    Predictor,
    RenamedPredictor,
)
from neuromap_pyg.clustering._neuromap.fitted.refinement import place_isolated, refined_labels
from neuromap_pyg.clustering._neuromap.fitted.result import Result, encoder_result
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.judge import MIN_RICH_CHANNELS
from neuromap_pyg.clustering._neuromap.options import (
    check_guided,
    checked_feature_weight,
    flow_settings,
)
from neuromap_pyg.clustering.base import graph_and_features, resolve_device, without_autocast
from neuromap_pyg.functional._flow import compute_flow
from neuromap_pyg.functional._map_equation import codelength


class StructureWarning(UserWarning):
    """`Neuromap` set the features or the links aside, or its clusters deserve doubt.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", StructureWarning)
    """


class Neuromap(GuidedClusterer):
    """Communities that minimise the map equation, at the scale that the graph has.

    After `The Map Equation Goes Neural <https://arxiv.org/abs/2310.01144>`__; see
    `functional.codelength` for the loss. The default makes candidates from the links, by search,
    and from the features, by training a head. Modularity selects among them. A named encoder
    follows the paper's protocol instead.

    Args:
        num_clusters: Return exactly this many non-empty clusters.
        max_clusters: Return at most this many.
        encoder: `"auto"`; `"linear"`, `"mlp"`, `"gcn"`, `"gin"`, `"gat"` or `"sage"`; an
            `Architecture` or a mapping of its fields; or a module, called as
            `forward(x[, edge_index[, edge_weight]]) -> logits [N, K]`. A copy of it is trained.
        markov_time: Above 1 it favours fewer, larger clusters. On links alone, 1 gives the shortest
            codelength. `"auto"` is chosen from the data by the default, and is 1 otherwise.
        refine: Whether `MapEquationSearch` shortens the labels' codelength afterwards. `"auto"`
            does so for an encoder without features or `num_clusters`. `False` allows no search.
        device: Where to train; `"auto"` is CUDA where there is one. Results return to the data's.
        feature_weight: The share of the walker's steps that go to a neighbour in feature space:
            0 for the links alone, 1 for the features alone. `"auto"` is chosen from the data.
        min_cluster_size: The fewest nodes in a cluster. It is met by the cheapest merges in bits,
            or refused as impossible.
        max_cluster_size: The most, which is met by the cheapest splits.
        training: A `Training`, or a mapping of `epochs`, `patience`, `learning_rate`, `restarts`.
        flow: `teleportation`, `teleport_to` and `recorded`, as in `compute_flow`.
        scale: A `Scale`, or a mapping of `memory_budget`, `checkpoint` and `distributed`.
        seed: Fixes the result on a given device. A fit has its own generator, but borrows
            torch's global one for your own module, and restores it.
        progress: Whether to show a progress bar; by default on a terminal, for longer fits.

    Attributes:
        labels_: int64 [N], ids 0..k-1; or those of `known` and `previous`, which may have gaps.
        changes_: Against `previous`: which clusters were born, split, merged or have vanished.
        levels_: Nested scales, finest first: the nodes' clusters [N], then each cluster's parent.
            `labels_` is the partition at one of them.
        assignments_: Soft memberships [N, k], with column m for the id m; rows sum to 1. Those of
            a fit from links alone are a sparse tensor where N k exceeds 2²⁶. So are those of a
            distributed fit or one beyond its memory budget, with each node's four largest shares;
            and large ones whose ids leave mostly gaps.
        codelength_: The hard codelength of `labels_` in bits, always at Markov time 1.
        markov_time_: The Markov time of the stage that gave the labels.
        feature_weight_: As chosen; `None` where an encoder or `known` labels weighed the features.
        history_: The soft codelength of each epoch that led to the labels; empty after a search.
        used_features_: Whether the labels, before any refinement, came from `data.x`.
        unrefined_labels_: The labels before refinement if there was any, otherwise `None`.
        refine_seconds_: The time that refinement took.
        predictor_: What `predict` uses; with an encoder, `.network.encoder` is the trained module.

    Warns:
        StructureWarning: Where the features or the links are set aside, the clusters are no better
            than chance, or there may be more of them than were looked for.

    Example:
        >>> import networkx
        >>> Neuromap().fit_predict(networkx.ring_of_cliques(4, 5)).bincount()
        tensor([5, 5, 5, 5])
    """

    predictor_: Predictor

    def __init__(
        self,
        num_clusters: int | None = None,
        max_clusters: int | None = None,
        encoder: str | Mapping[str, Any] | Architecture | nn.Module = "auto",
        markov_time: float | str = "auto",
        refine: bool | str = "auto",
        device: str | torch.device = "auto",
        *,
        feature_weight: float | str = "auto",
        min_cluster_size: int | None = None,
        max_cluster_size: int | None = None,
        training: Mapping[str, Any] | Training | None = None,
        flow: Mapping[str, Any] | None = None,
        scale: Mapping[str, Any] | Scale | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> None:
        self.num_clusters = num_clusters
        self.max_clusters = max_clusters
        self.encoder = encoder
        self.markov_time = markov_time
        self.refine = refine
        self.device = device
        self.feature_weight = feature_weight
        self.min_cluster_size = min_cluster_size
        self.max_cluster_size = max_cluster_size
        self.training = training
        self.flow = flow
        self.scale = scale
        self.seed = seed
        self.progress = progress

    @torch.inference_mode(False)
    def fit(
        self,
        data: GraphLike,
        y: None = None,
        *,
        known: PartialLabels | None = None,
        previous: PartialLabels | None = None,
    ) -> Self:
        check_guided(self, known=known, previous=previous)
        # Every other fit has a step that needs the whole graph, so each rank runs all of it.
        if (
            to_settings(Scale, self.scale, "scale").distributed
            and isinstance(data, Data)
            and data.edge_index is not None
            and data.num_node_features >= MIN_RICH_CHANNELS
            and self.feature_weight != 0
            and self.encoder == "auto"
            and self.refine is not True
        ):
            links = to_single_links(data)
            device = resolve_device(self.device)
            share = share_graph(links.edge_index, links.weight, links.num_nodes, device=device)
            with without_autocast():
                self.labels_ = self._cluster(share, features_of(data, links.num_nodes))
            return self
        return super().fit(data, known=known, previous=previous)

    def _guided(self, graph: Graph, x: Tensor | None, guidance: Guidance) -> Tensor:
        exact, cap = checked_counts(self.num_clusters, self.max_clusters, graph.total_nodes)
        limits = self._limits(guidance, exact, cap)
        scale = to_settings(Scale, self.scale, "scale")
        encoder = None if self.encoder == "auto" else to_architecture(self.encoder)
        training = to_settings(Training, self.training, "training")
        settings, weight = flow_settings(self), checked_feature_weight(self, x)
        if self.refine not in (True, False, "auto"):
            raise ValueError(f"refine must be True, False or 'auto', not {self.refine!r}")
        device, home = resolve_device(self.device), graph.device if x is None else x.device
        x = None if weight == 0 else x

        randomness = seeded(check_seed(self.seed), device, isinstance(encoder, nn.Module))
        with randomness as generator, torch.enable_grad():
            graph, features = constant_inputs(graph, x, device, streamed=encoder is None)
            checkpoint = self._checkpoint(scale, graph, features, guidance)
            with progress_bar("Neuromap", self.progress) as bar:
                job = Job(
                    graph=graph,
                    flow_settings=settings,
                    chooses_time=self.markov_time == "auto",
                    follows_direction=self.markov_time != "auto" or bool(self.flow),
                    may_search=bool(self.refine),
                    num_clusters=exact,
                    max_clusters=cap,
                    training=training,
                    generator=generator,
                    bar=bar,
                    memory_budget=scale.budget_on(device),
                    checkpoint=checkpoint,
                )
                guided = GuidedFit(job, guidance, limits)
                if guidance.has_labels:
                    result = guided.result(features, weight)
                elif encoder is None:
                    result = default_result(job, features, weight)
                else:
                    result = encoder_result(job, encoder, features)
            result = guided.within_limits(self._refined(job, result, features, home))
            self._keep(job, result, guidance, home)
        if checkpoint is not None:
            checkpoint.remove()
        for caveat in result.caveats:
            warnings.warn(caveat, StructureWarning, stacklevel=_callers_level())
        return self.labels_

    def _refined(self, job: Job, result: Result, x: Features | None, home: torch.device) -> Result:
        """`result`, refined where that is asked for. Sets the attributes that tell of before."""
        labels, predictor = result.labels, result.predictor
        self.feature_weight_ = result.feature_weight
        self.used_features_ = predictor is not None or result.feature_weight != 0
        self.unrefined_labels_: Tensor | None = None
        self.refine_seconds_ = 0.0

        refine = self.refine
        if refine == "auto":
            refine = self.encoder != "auto" and predictor is None and not job.num_clusters
        if not refine:
            return result
        started = time.perf_counter()
        self.unrefined_labels_ = labels.to(home)
        labels = refined_labels(job.flow, labels, job.num_clusters, job.max_clusters, job.generator)
        self.refine_seconds_ = time.perf_counter() - started
        if x is not None and predictor is not None:
            labels = place_isolated(job.graph, x, labels, bool(job.num_clusters), job.generator)
        return Result(labels, job.markov_time, result.history, [], result.caveats)

    def _keep(self, job: Job, result: Result, guidance: Guidance, home: torch.device) -> None:
        """Set the fitted attributes, with the ids of `known` and `previous`."""
        graph, flow = job.graph, job.flow
        labels, predictor, assignments = result.labels, result.predictor, result.assignments
        self.history_, self.markov_time_ = result.history, result.markov_time
        ids, levels = self._kept_ids(labels, guidance), nested_levels(labels, result.scales)
        if predictor is None:
            predictor = LinkPredictor.of(graph, labels)
        if assignments is None:
            assignments = soft_memberships(flow, labels)

        if job.markov_time != 1:
            flow = compute_flow(graph, **job.flow_settings | {"markov_time": 1.0})
        self.codelength_ = float(codelength(flow.double(), graph.ranks.own(labels)))

        if ids is not None:
            labels, levels = ids[labels], renamed_levels(levels, ids)
            assignments = renamed_assignments(assignments, ids)
            predictor = RenamedPredictor(predictor, ids)
        self.labels_, self.predictor_ = labels.to(home), predictor
        self.assignments_ = assignments.to(home)
        self.levels_ = [level.to(home) for level in levels]

    def _checkpoint(
        self, scale: Scale, graph: Graph, x: Features | None, guidance: Guidance
    ) -> Checkpoint | None:
        if scale.checkpoint is None:
            return None
        arguments = self.get_params(deep=False) | {"scale": None, "progress": None}
        weights = self.encoder.state_dict().values() if isinstance(self.encoder, nn.Module) else []
        tensors = [weight for weight in weights if not nn.parameter.is_lazy(weight)]
        if guidance.has_known:
            tensors.append(torch.from_numpy(guidance.known))
        return Checkpoint(scale, f"{arguments} {graph.device.type}", [graph.outgoing, x, *tensors])

    def memberships(self, threshold: float = 0.15) -> Tensor:
        """Overlapping communities as a sparse boolean matrix [N, k].

        A node belongs to its own cluster and to each with an assignment of at least `threshold`.
        """
        check_is_fitted(self)
        if not 0 < threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {threshold!r}")
        shares, labels = self.assignments_, self.labels_
        if isinstance(labels, dict):  # of a HeteroData
            labels = torch.cat(list(labels.values()))
        if shares.is_sparse:
            shares = shares.coalesce()
            index = shares.indices()[:, shares.values() >= threshold]
        else:
            index = (shares >= threshold).nonzero().T
        own = torch.stack([torch.arange(len(labels), device=labels.device), labels])
        index = torch.cat([index, own], 1)
        ones = torch.ones_like(index[0], dtype=torch.bool)
        return torch.sparse_coo_tensor(index, ones, shares.shape, check_invariants=False).coalesce()

    @torch.no_grad()
    def predict(self, data: GraphLike) -> Tensor:
        """The fitted clusters' ids [N] for another graph, or for this one with new nodes.

        A model fitted on features labels any graph with such features. Otherwise, and after
        refinement, the fitted nodes must come first, with 95% of their links, and keep their
        labels; each new node joins its neighbours, or gets -1 if no path leads to a fitted node.
        """
        check_is_fitted(self)
        graph, x = graph_and_features(data)
        device = resolve_device(self.device)
        predictor = model_file.moved(self.predictor_, device)
        with without_autocast():
            labels = predictor.predict(*constant_inputs(graph, x, device))
        return split_by_type(data, labels.to(graph.device))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model as tensors and plain values, which `weights_only=True` reads."""
        check_is_fitted(self)
        model_file.save(self, path)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        *,
        encoder: nn.Module | None = None,
        device: str | torch.device = "auto",
    ) -> Self:
        """A saved model, with its results on the CPU.

        Args:
            path: What `save` wrote.
            encoder: For a model with your own module, a module of the same shape: files hold
                no code.
            device: Where `predict` and further fits run.
        """
        arguments, results = model_file.load(path, encoder)
        model = cls(**arguments, device=device)
        for name, value in results.items():
            setattr(model, name, value)
        return model


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside this package and torch's decorators."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").startswith(("neuromap_pyg.", "torch.")):
        frame, level = frame.f_back, level + 1
    return level
