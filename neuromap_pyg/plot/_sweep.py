"""The picture of a sweep over Markov times."""

from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes

from neuromap_pyg.metrics._labels import to_numpy


def plot_sweep(sweep: Any, *, ax: Axes | None = None) -> Axes:
    """Clusters and stability against Markov time.

    A plateau of the count where the stability is high marks a scale that the graph really has.

    Args:
        sweep: The `ResolutionSweep` that `markov_time_sweep` gives.
        ax: The axes to draw on.

    Returns:
        The axes of the count.

    Example:
        >>> import networkx
        >>> from neuromap_pyg.clustering import markov_time_sweep
        >>> sweep = markov_time_sweep(networkx.ring_of_cliques(12, 4), [1, 2, 8])
        >>> plot_sweep(sweep).figure.savefig("sweep.png")
    """
    times = to_numpy(sweep.markov_times)
    ax = ax or pyplot.subplots(figsize=(6.5, 3.8), layout="constrained")[1]
    ax.plot(times, to_numpy(sweep.num_clusters), "o-", color="tab:blue")
    ax.set(xscale="log", yscale="log", xlabel="Markov time")
    ax.set_ylabel("Clusters", color="tab:blue")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:.0e}"[0] in "25" else "")
    ax.grid(alpha=0.25)
    right = ax.twinx()
    right.plot(times, to_numpy(sweep.stability), "s--", color="tab:orange")
    right.set_ylim(0, 1.05)
    right.set_ylabel("Stability (AMI with neighbouring times)", color="tab:orange")
    return ax
