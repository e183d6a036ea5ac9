"""The numbers that Neuromap's default is tuned by."""

from typing import NamedTuple


class Constants(NamedTuple):
    # What counts as structure.
    over_chance: float = 0.07  #: modularity this far above a random graph's is structure
    strong: float = 0.55  #: a modularity over chance, or a correlation across links, that is strong
    margin: float = 1.5  #: the factor by which a score is clearly above another, or above chance
    overfit: float = 0.15  #: the share of its modularity that a search may owe to noise
    tolerance: float = 0.02  #: scores within this share of the highest tie

    # The search.
    long_time: float = 2.8  #: the Markov time of the scale above the modules
    resolution: float = 0.5  #: of the modularity whose regions confine the search at that time

    # The embedding.
    width: int = 64  #: its channels, and the clusters that a head starts with
    return_rate: float = 0.1  #: of the personalised PageRank that smooths it, for 1 / rate steps
    averagings: int = 3  #: further steps without return, for features of little weight
    feature_neighbors: int = 10
    feature_weight: float = 0.15  #: the share of steps to those neighbours

    # The head.
    sharpness: float = 3.0
    exit_flows: tuple[float, ...] = (0.5, 0.6, 0.7, 0.8, 0.9)  #: between clusters, round by round
    max_bias: float = 0.1  #: in the last round, where the number of clusters is given


CONSTANTS = Constants()
