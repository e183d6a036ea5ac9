"""Compile every Triton kernel for A100 and H100 chips. It needs no GPU, and no interpreter."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from neuromap_pyg._kernels.map_equation import cluster_sums_triton, two_level_triton
from neuromap_pyg._kernels.neighborhoods import common_neighbors_triton
from neuromap_pyg._kernels.sparse import spmm_triton

NODE_TILES = {"WIDTH": 47, "MASSES": 5, "ROWS": 16, "LANES": 64}
PAIRS = {"MULTIPLY": False, "PIECE": 256, "PIECES": 8, "LANES": 16}

# Each kernel, the types of its run-time arguments, and its compile-time ones.
KERNELS = [
    (common_neighbors_triton.intersect_pieces, "*i64 *i32 *fp64 *i64 *i64 *i64 *fp64 i32", PAIRS),
    (
        common_neighbors_triton.intersect_pieces,
        "*i64 *i32 *i64 *i64 *fp64 i32",
        {"weight": None, "skip": None, **PAIRS},
    ),
    (
        spmm_triton.sum_pieces,
        "*i64 *i32 *i64 *i32 *fp64 *fp32 *fp32 i32",
        {"WIDTH": 47, "PIECES": 8, "LANES": 64, "UNROLL": 4},
    ),
    (spmm_triton.add_spare_rows, "*i64 *i64 *fp32", {"WIDTH": 47, "LANES": 64}),
    (cluster_sums_triton.sum_nodes, "*fp32 *fp32 *fp64 *i64 *fp64", NODE_TILES),
    (
        cluster_sums_triton.gradient_of_nodes,
        "*fp32 *fp32 *fp32 *fp64 *i64 *fp32",
        {"scale": None, "FROM_LOGITS": True, **NODE_TILES},
    ),
    (
        cluster_sums_triton.gradient_of_nodes,
        "*fp32 *fp32 *fp32 *fp32 *fp64 *i64 *fp32",
        {"FROM_LOGITS": True, **NODE_TILES},
    ),
    (
        two_level_triton.bits_of_graphs,
        "*fp64 *fp64 *fp64 *fp32 *fp32 i32",
        {"SUMS": 4, "LANES": 64},
    ),
    (
        two_level_triton.bits_of_graphs,
        "*fp64 *fp64 *fp64",
        {"to_words": None, "node_entropy": None, "width": 1, "SUMS": 3, "LANES": 1},
    ),
]

if __name__ == "__main__":
    for kernel, types, constants in KERNELS:
        kinds = iter(types.split())
        signature = {
            name: "constexpr" if name in constants else next(kinds) for name in kernel.arg_names
        }
        for chip in 80, 90:
            source = ASTSource(kernel, signature, constants)
            compiled = triton.compile(source, target=GPUTarget("cuda", chip, 32))
            print(kernel.__name__, chip, len(compiled.asm["cubin"]))
