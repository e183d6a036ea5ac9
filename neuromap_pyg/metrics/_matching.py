"""The heaviest one-to-one matching in a sparse table."""

import heapq

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel

_TURN = 2**31 - 1  # a key in the queue is distance << 31 | turn


@kernel
def heaviest_matching(ptr: np.ndarray, col: np.ndarray, weight: np.ndarray, num_cols: int) -> int:
    """The total weight of the best matching of a CSR table with integer weights below 2³¹.

    The Hungarian method with shortest augmenting paths. Unlike SciPy's solvers it touches only
    the cells that a search reaches, so 100,000 clusters do not cost 100,000² steps.
    """
    num_rows, never = len(ptr) - 1, 1 << 62
    # Prices with row + column >= weight in every cell; at the optimum they sum to the answer.
    row_price, col_price = np.zeros(num_rows, np.int64), np.zeros(num_cols, np.int64)
    col_of, row_of = np.full(num_rows, -1), np.full(num_cols, -1)
    distance, came_from = np.full(num_cols, never), np.empty(num_cols, np.int64)
    # Equal distances go by the order reached: breadth first, a free column is found soonest.
    reached, turn = np.empty(num_cols, np.int64), np.empty(num_cols, np.int64)
    for root in range(num_rows):
        for cell in range(ptr[root], ptr[root + 1]):
            row_price[root] = max(row_price[root], weight[cell] - col_price[col[cell]])
        # A path ends at a free column, or at a row that stays unmatched.
        best, end_row, end_col = never, root, -1
        row, length, num_reached, queue = root, 0, 0, [never]
        while length < best:
            if length + row_price[row] < best:
                best, end_row, end_col = length + row_price[row], row, -1
            for cell in range(ptr[row], ptr[row + 1]):
                other = col[cell]
                longer = length + row_price[row] + col_price[other] - weight[cell]
                if longer < best and row_of[other] < 0:
                    best, end_row, end_col = longer, row, other
                elif longer < min(best, distance[other]):
                    if distance[other] == never:
                        reached[num_reached], turn[other] = other, num_reached
                        num_reached += 1
                    distance[other], came_from[other] = longer, row
                    heapq.heappush(queue, longer << 31 | turn[other])
            key = heapq.heappop(queue)
            while key != never and key >> 31 != distance[reached[key & _TURN]]:
                key = heapq.heappop(queue)
            if key == never:
                break
            row, length = row_of[reached[key & _TURN]], key >> 31

        row_price[root] -= best
        for other in reached[:num_reached]:
            shift = max(best - distance[other], 0)
            col_price[other] += shift
            row_price[row_of[other]] -= shift
            distance[other] = never
        while True:
            freed, col_of[end_row] = col_of[end_row], end_col
            if end_col >= 0:
                row_of[end_col] = end_row
            if end_row == root:
                break
            end_row, end_col = came_from[freed], freed
    return row_price.sum() + col_price.sum()
