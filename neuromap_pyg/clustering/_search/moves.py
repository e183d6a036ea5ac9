"""Move nodes between modules while that shortens the map equation.

A node, a module and a contracted module are the same record. Up to a constant the codelength, in
nats, is Σ f(index) + Σ module.cost with f(x) = x ln x, where `index[g]` is the rate at which group
g's index codebook is used. A two-level search has one group; in a batch or a tree each graph or
parent module is one, and no link joins two of them.
"""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel

MODULE = np.dtype(
    [
        ("flow", "f8"),
        ("exit", "f8"),
        ("enter", "f8"),
        ("source", "f8"),  # recorded teleportation's t and v
        ("target", "f8"),
        ("cost", "f8"),
        ("link", "f8"),  # scratch, zero between visits: the flow to and from the visited node
        ("size", "i4"),  # in nodes of the finest level
        ("group", "u4"),
    ],
    align=True,
)

TINY = 1e-300
# A node is visited again once links of this share of its lead over the next module have moved.
_SLACK_PER_NAT = 0.15
_MAX_SWEEPS = 30

_u64 = np.uint64
_LN2 = float(np.log(2))
_KNOTS = 1 + (np.arange(512) + 0.5) / 512
_INVERSES, _LOGS = 1 / _KNOTS, np.log(_KNOTS) - 1023 * _LN2
_BOW = np.log2(_KNOTS) - (_KNOTS - 1)
_FAST = {"contract", "nnan", "ninf", "nsz"}


@kernel(fastmath=_FAST)
def xlogx(x: float) -> float:
    """x ln x to 12 digits, by a table and a short series: a third of libm's time."""
    x = x if x > 0.0 else 0.0
    bits = np.float64(x).view(np.uint64)
    knot = (bits >> _u64(43)) & _u64(511)
    mantissa = _u64(bits & _u64(2**52 - 1) | _u64(1023 << 52)).view(np.float64)
    rest = mantissa * _INVERSES[knot] - 1.0
    series = rest + rest * rest * (rest * (1 / 3) - 0.5)
    return x * (np.int64(bits >> _u64(52)) * _LN2 + _LOGS[knot] + series)


@kernel(fastmath=_FAST)
def module_cost(flow: float, exit: float, enter: float) -> float:
    return xlogx(flow + exit) - xlogx(exit) - xlogx(enter)


@kernel(fastmath=_FAST)
def only_if(condition: bool, x: float) -> float:
    """x or 0. A product or a conditional would compile to a branch, which is mispredicted."""
    return np.int64(np.float64(x).view(np.int64) & -np.int64(condition)).view(np.float64)


@kernel(fastmath=_FAST)
def _rough_log2(x: float) -> float:
    """log2 |x| + 1023 to three decimals, read off the bits of x."""
    bits = np.float64(abs(x)).view(np.int64)
    return bits * 2.0**-52 + _BOW[_u64(bits >> 43) & _u64(511)]


@kernel(fastmath=_FAST)
def _rough_rise(
    flow: float, exit: float, enter: float, more_flow: float, more_exit: float, more_enter: float
) -> float:
    """The rise of `module_cost` in bits by the midpoint rule, which needs few digits."""
    more_use = more_flow + more_exit
    return (
        more_use * _rough_log2(flow + exit + 0.5 * more_use)
        - more_exit * _rough_log2(exit + 0.5 * more_exit)
        - more_enter * _rough_log2(enter + 0.5 * more_enter)
    )


@kernel(fastmath=_FAST)
def move_nodes(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    nodes: np.ndarray,
    labels: np.ndarray,
    modules: np.ndarray,
    index: np.ndarray,
    order: np.ndarray,
    slack: np.ndarray,
    fence: np.ndarray,
    teleports: bool,
) -> None:
    """Visit the nodes without `slack` in `order` until none moves, updating the partition.

    Candidates are ranked roughly; the best is taken only if the exact codelength falls.
    Given labels as a `fence`, one sweep joins lone nodes to modules on their own side of it.
    A `weight` of length 1 holds for every link.
    """
    fenced = len(fence) > 0
    mask = _u64(0 if len(weight) == 1 else 2**63 - 1)
    near, near_weight = np.empty(len(nodes) + 2, np.uint32), np.empty(len(nodes) + 2, np.float64)
    vacant = 0
    previous = order[0]
    for _ in range(1 if fenced else _MAX_SWEEPS):
        settled = True
        for i in order:
            if slack[i] > 0.0:
                continue
            node, own = nodes[i], labels[i]
            home = modules[own]
            alone = home.size == node.size
            if fenced and not alone:
                continue

            # Sums in memory wait for each other, so the links home are set apart first.
            first, last = _u64(ptr[i]), _u64(ptr[i + 1])
            count, inside = _u64(0), 0.0
            if fenced:
                side = fence[i]
                for e in range(first, last):
                    j = col[e]
                    near[count], near_weight[count] = labels[j], weight[e & mask]
                    count += _u64((fence[j] == side) & (j != i))
            else:
                for e in range(first, last):
                    j = col[e]
                    label, link = labels[j], weight[e & mask]
                    near[count], near_weight[count] = label, link
                    count += _u64(label != own)
                    inside += only_if((label == own) & (j != i), link)
            if teleports:
                inside += node.source * (home.target - node.target)
                inside += node.target * (home.source - node.source)
                # Jumps join all nodes; one module that no link leads to stands for the rest.
                near[count], near_weight[count] = labels[previous], 0.0
                allowed = fence[previous] == fence[i] if fenced else True
                allowed &= nodes[previous].group == node.group
                count += _u64(allowed & (labels[previous] != own))
                previous = i
            if alone and count == 0:
                slack[i] = TINY
                continue
            found = _u64(0)
            for k in range(count):
                label = near[k]
                before = modules[label].link
                modules[label].link = before + (near_weight[k] + TINY)
                near[found] = label
                found += _u64(before == 0.0)

            flow, exit, enter = node.flow, node.exit, node.enter
            rest_flow = home.flow - flow
            rest_exit, rest_enter = home.exit - exit + inside, home.enter - enter + inside
            rate = index[node.group]
            price = _rough_log2(rate)
            # The midpoint rule's constants, which cancel between the other candidates.
            stay = best = node.cost / _LN2 + (flow - enter) * (1023 - 1 / _LN2)
            if alone:
                best = 1e300
            else:
                stay = _rough_rise(
                    rest_flow, rest_exit, rest_enter, flow, exit - inside, enter - inside
                )
                stay -= inside * price
            second, winner = 1e300, found
            near_weight[found] = 0.0
            for k in range(found):
                other = modules[near[k]]
                link = other.link
                other.link = 0.0
                if teleports:
                    link += node.source * other.target + node.target * other.source
                rise = _rough_rise(
                    other.flow, other.exit, other.enter, flow, exit - link, enter - link
                )
                rise -= link * price
                beaten = rise if rise > best else best
                second = beaten if beaten < second else second
                near_weight[k], winner = link, _u64(k) if rise < best else winner
                best = rise if rise < best else best
            slack[i] = abs(best - stay) * (_SLACK_PER_NAT * _LN2) + TINY
            if best > stay + 0.02 * (exit + enter):
                continue

            choice, joined = near[winner], near_weight[winner]
            if winner == found:
                while modules[vacant].size > 0:
                    vacant = vacant + 1 if vacant + 1 < len(modules) else 0
                choice = np.uint32(vacant)
            other = modules[choice]
            new_flow, new_rate = other.flow + flow, rate + inside - joined
            new_exit, new_enter = other.exit + exit - joined, other.enter + enter - joined
            new_cost = module_cost(new_flow, new_exit, new_enter)
            rest_cost = 0.0 if alone else module_cost(rest_flow, rest_exit, rest_enter)
            change = new_cost - other.cost + rest_cost - home.cost + xlogx(new_rate) - xlogx(rate)
            if change >= -1e-9 * (exit + enter) - 1e-15:
                continue

            keep = 0.0 if alone else 1.0  # an empty module holds no rounding residue
            home.flow, home.exit, home.enter = keep * rest_flow, keep * rest_exit, keep * rest_enter
            home.source = keep * (home.source - node.source)
            home.target = keep * (home.target - node.target)
            home.cost, home.size = rest_cost, home.size - node.size
            other.flow, other.exit, other.enter = new_flow, new_exit, new_enter
            other.source, other.target = other.source + node.source, other.target + node.target
            other.cost, other.size, other.group = new_cost, other.size + node.size, node.group
            index[node.group], labels[i], settled = new_rate, choice, False
            if not fenced:
                lead = (second if second < stay else stay) - best
                slack[i] = lead * (_SLACK_PER_NAT * _LN2) + TINY
                for e in range(first, last):
                    j = col[e]
                    slack[j] -= only_if(labels[j] != choice, weight[e & mask])
        if settled:
            break
