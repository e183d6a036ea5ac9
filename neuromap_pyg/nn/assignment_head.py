"""A last layer with which a model's clusters do not collapse."""

import math

import torch
from torch import Tensor
from torch.nn.functional import linear, normalize

from neuromap_pyg._graph.checks import check_positive

_MOMENTUM = 0.1  # as in batch norm
_LEAST_NORM = 1e-12  # torch's, which half precision rounds to zero
_START_ROWS = 10_000
_START_ROWS_PER_CLUSTER = 20


class AssignmentHead(torch.nn.Module):
    r"""Cluster logits from any model's node embeddings, to train with the map equation.

    .. math:: z_{ik} = \beta \cos(x_i - \bar x, w_k)

    A linear layer starts from near-uniform assignments, where the codelength falls fastest by
    merging clusters, and they never part again. Here the prototypes w start as k-means centres of
    the first embeddings, and without the mean no cluster can gain on all nodes at once.

    Args:
        in_channels: The width F of the embeddings.
        max_clusters: The number K of logits. Give about twice as many as you expect clusters:
            training empties the spare ones.
        sharpness: β. Lower values merge more clusters.
        recenter: Whether the mean is each training batch's own, and its running average in
            evaluation. Set it to False where a batch is one part of the graph and not a sample
            of it: the mean then stays that of `start`, which you must call.

    Example:
        >>> import torch
        >>> x = torch.eye(3).repeat(2, 1)
        >>> labels = AssignmentHead(3, max_clusters=3)(x).argmax(1)
        >>> len(labels.unique()), torch.equal(labels[:3], labels[3:])
        (3, True)
    """

    mean: Tensor
    is_started: Tensor

    def __init__(
        self, in_channels: int, max_clusters: int, *, sharpness: float = 8.0, recenter: bool = True
    ) -> None:
        super().__init__()
        if check_positive(in_channels, "in_channels") < 2:
            raise ValueError("in_channels must be at least 2: one channel has only two directions")
        check_positive(max_clusters, "max_clusters")
        if not 0 < sharpness < math.inf:
            raise ValueError(f"sharpness must be positive and finite, not {sharpness}")
        self.in_channels, self.max_clusters = in_channels, max_clusters
        self.sharpness, self.recenter = sharpness, recenter
        self.prototypes = torch.nn.Parameter(torch.zeros(max_clusters, in_channels))
        self.register_buffer("mean", torch.zeros(in_channels))
        self.register_buffer("is_started", torch.tensor(False))
        # Reading the buffer at every call would wait for a GPU, and break a compiled graph.
        self._is_ready = False
        self.register_load_state_dict_post_hook(_note_loaded_start)

    def reset_parameters(self) -> None:
        """Start again at the next call."""
        self.is_started.fill_(False)
        self._is_ready = False

    @torch.compiler.disable
    @torch.no_grad()
    def start(self, x: Tensor) -> None:
        """Set the mean and the prototypes from embeddings [n, F]; else the first call does.

        They should be of all nodes or a random sample. It draws from torch's global generator.
        """
        from sklearn.cluster import KMeans

        self._check_shape(x)
        count = max(_START_ROWS, _START_ROWS_PER_CLUSTER * self.max_clusters)
        sample = x[torch.randperm(len(x), device=x.device)[:count]].cpu().float()
        if not sample.isfinite().all():
            raise ValueError("x holds NaN or infinity")
        mean = sample.mean(0)
        directions = normalize(sample - mean)
        num_distinct = len(directions.unique(dim=0))
        if num_distinct < self.max_clusters:
            raise ValueError(
                f"{self.max_clusters} clusters need as many different embeddings to start from, "
                f"but x has {num_distinct}: lower max_clusters, call start with more nodes, or "
                "give the model features that tell nodes apart"
            )
        seed = int(torch.randint(2**31, (), device="cpu"))
        kmeans = KMeans(self.max_clusters, n_init=10, random_state=seed).fit(directions.numpy())
        self.prototypes.copy_(normalize(torch.from_numpy(kmeans.cluster_centers_)))
        self.mean.copy_(mean)
        self.is_started.fill_(True)
        self._is_ready = True

    def forward(self, x: Tensor) -> Tensor:
        """Logits [n, K] from embeddings [n, F]."""
        self._check_shape(x)
        if not self._is_ready:
            self._start_by_itself(x)
        mean = self.mean
        if self.recenter and self.training and len(x) > 1:
            mean = x.mean(0, dtype=self.mean.dtype)
            # One overflow in half precision must not spoil the average for good.
            self.mean.lerp_(mean.detach().where(mean.isfinite(), self.mean), _MOMENTUM)
        rows = normalize(x - mean, eps=max(_LEAST_NORM, torch.finfo(x.dtype).tiny))
        return linear(rows, self.sharpness * normalize(self.prototypes))

    @torch.compiler.disable
    def _start_by_itself(self, x: Tensor) -> None:
        if self.is_started:  # a wrapper has copied the buffers
            self._is_ready = True
            return
        if not self.recenter:
            raise RuntimeError(
                "with recenter=False, first call start with embeddings from the whole graph"
            )
        has_group = torch.distributed.is_available() and torch.distributed.is_initialized()
        if has_group and torch.distributed.get_world_size() > 1:
            raise RuntimeError(
                "each process would start with prototypes of its own: call start before "
                "DistributedDataParallel wraps the model, which then copies those of rank 0"
            )
        self.start(x)

    def _check_shape(self, x: Tensor) -> None:
        if x.dim() != 2 or x.size(1) != self.in_channels:
            raise ValueError(f"x must have shape [n, {self.in_channels}], not {list(x.shape)}")

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, max_clusters={self.max_clusters}, "
            f"sharpness={self.sharpness}, recenter={self.recenter}"
        )


def _note_loaded_start(head: AssignmentHead, _keys: object) -> None:
    head._is_ready = not head.is_started.is_meta and bool(head.is_started)
