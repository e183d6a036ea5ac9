"""Whether a file's graph is directed, and both directions of its edges if not."""

import numpy as np
import scipy.sparse

from neuromap_pyg._graph.direction import STRAY, count_pairs, is_symmetric, mirrored
from neuromap_pyg.datasets._files.links import Links


def orient(links: Links, directed: bool | None) -> tuple[bool, str]:
    """Whether the graph is directed, and why. If not, `links` gets both directions."""
    if is_symmetric(links.ends, links.weight) and (links.ends[0] != links.ends[1]).any():
        return False, "every link is listed both ways"
    reason = "as the file says" if directed is None else "as asked"
    stated = links.directed if directed is None else directed
    if stated:
        return True, reason

    both_ways, one_way = count_pairs(links.ends)
    if one_way <= STRAY * both_ways and both_ways and _repair_symmetry(links):
        return False, "nearly every link is listed both ways"
    if stated is None and links.sides is not None and not both_ways:
        reason = "its links join the two kinds"
    elif stated is None:
        if both_ways > STRAY * one_way:
            return (
                True,
                "only some links are listed both ways" if one_way else "the two directions differ",
            )
        how_many = "hardly any" if both_ways else "no"
        reason = f"{how_many} link is listed both ways; pass directed=True to keep their direction"
    if both_ways:
        links.notes.append(f"pairs that are listed both ways add up ({both_ways:,})")
    links.ends, links.weight = mirrored(links.ends, links.weight)
    return False, reason


def _repair_symmetry(links: Links) -> bool:
    """Give both directions the larger weight, if they differ for only a few pairs."""
    weight = np.ones(links.ends.shape[1], int) if links.weight is None else links.weight
    matrix = scipy.sparse.csr_array((weight, tuple(links.ends)), shape=(len(links.names),) * 2)
    unequal = (matrix != matrix.T).nnz
    if unequal > STRAY * matrix.nnz:
        return False
    repaired = matrix.maximum(matrix.T).tocoo()
    links.ends = np.stack(repaired.coords, dtype=np.int64)
    if links.weight is None:
        links.ends = links.ends.repeat(repaired.data, axis=1)
    else:
        links.weight = repaired.data
    links.notes.append(f"made the two directions of some pairs equal ({unequal // 2:,})")
    return True
