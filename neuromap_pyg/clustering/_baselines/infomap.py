"""The map equation by its authors' own search."""

import numpy as np
import scipy.sparse
from torch import Tensor

from neuromap_pyg._graph.checks import check_positive, check_seed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering.base import Clusterer, linked_adjacency


class Infomap(Clusterer):
    """`Infomap <https://arxiv.org/abs/0707.0609>`__, by the optional `infomap` package (GPL).

    A symmetric graph runs as undirected and any other as directed, with the flow that
    `compute_flow` gives by default.

    Args:
        markov_time: Above 1 it favours fewer, larger clusters.
        two_level: If false, Infomap searches for a hierarchy and `labels_` is its top level.
        trials: Independent searches; the lowest codelength is kept.
        seed: Infomap gets `seed * trials + 1`: its seeds start at 1 and count up by trial, and
            two seeds should share no trial.

    Attributes:
        labels_: int64 [N].
        codelength_: In bits, as Infomap reports it.

    Example:
        >>> import networkx as nx
        >>> round(Infomap().fit(nx.ring_of_cliques(4, 5)).codelength_, 3)
        2.946
    """

    codelength_: float

    def __init__(
        self, *, markov_time: float = 1.0, two_level: bool = True, trials: int = 1, seed: int = 0
    ) -> None:
        self.markov_time = markov_time
        self.two_level = two_level
        self.trials = trials
        self.seed = seed

    def _cluster(self, graph: Graph, x: Tensor | None) -> np.ndarray:
        try:
            import infomap
        except ImportError as error:
            raise ImportError(
                "Infomap needs the infomap package, which is GPL and therefore optional: run `pip "
                "install infomap`, or use MapEquationSearch, which minimises the same codelength"
            ) from error
        if not 0 < self.markov_time < np.inf:
            raise ValueError(f"markov_time must be positive and finite, not {self.markov_time!r}")
        options = infomap.Options(
            flow_model="undirected" if graph.is_symmetric else "directed",
            markov_time=float(self.markov_time),
            two_level=bool(self.two_level),
            num_trials=check_positive(self.trials, "trials"),
            seed=check_seed(self.seed) * self.trials % (2**32 - 1) + 1,
        )
        # Nodes without links never reach Infomap, and keep a cluster each.
        labels = np.arange(graph.num_nodes) + graph.num_nodes + 1
        self.codelength_ = 0.0
        links = link_table(graph)
        if len(links):
            network = infomap.Network()
            network.add_links(links)
            result = infomap.run(network, options=options)
            modules = result.modules()
            labels[list(modules)] = list(modules.values())
            self.codelength_ = result.codelength
        return labels


def link_table(graph: Graph) -> np.ndarray:
    """Rows of source, target and weight, with each edge of a symmetric graph once."""
    adjacency = linked_adjacency(graph.outgoing)
    entries = scipy.sparse.triu(adjacency) if graph.is_symmetric else adjacency.tocoo()
    return np.column_stack([entries.row, entries.col, entries.data])
