import json
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from neuromap_pyg.functional import codelength, compute_flow
from tests.graphs import dense_adjacency, random_graph
from tests.map_equation_oracle import FLOW_SETTINGS, dense_codelength, dense_flow, tree_codelength

# Scored by Infomap 2.16.1.
CASES = json.loads(Path(__file__).with_name("infomap_codelengths.json").read_text())["cases"]


def random_logits(*shape, seed=0, dtype=torch.float64):
    return 2 * torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_recorded_infomap_values(case, device):
    edge_index = torch.tensor(case["edge_index"], dtype=torch.long, device=device)
    weight = torch.tensor(case["edge_weight"], dtype=torch.float64, device=device)
    flow = compute_flow(edge_index, weight, case["num_nodes"], **case["flow"])
    labels = torch.tensor(case["partition"], device=device)
    assert flow.node_flow.tolist() == pytest.approx(case["node_flow"], abs=1e-10)
    for s in labels, torch.nn.functional.one_hot(labels).double():
        assert codelength(flow, s).item() == pytest.approx(case["codelength"], abs=1e-9)
    assert codelength(flow, labels * 0).item() == pytest.approx(
        case["one_level_codelength"], abs=1e-9
    )


def infomap_on(edge_index, weight, num_nodes, settings, **options):
    infomap = pytest.importorskip("infomap")
    flags = "--silent --flow-model directed --no-infomap"
    flags += f" --teleportation-probability {settings.get('teleportation', 0.15)}"
    flags += f" --markov-time {settings.get('markov_time', 1)}"
    flags += " --recorded-teleportation" * settings.get("recorded", False)
    flags += " --to-nodes" * (settings.get("teleport_to") == "nodes")
    flags += "".join(f" --{key.replace('_', '-')} {value}" for key, value in options.items())
    model = infomap.Infomap(flags)
    for node in range(num_nodes):
        model.add_node(node)
    model.add_links(zip(*edge_index.tolist(), weight.tolist(), strict=True))
    return model


@pytest.mark.parametrize("settings", FLOW_SETTINGS, ids=str)
@pytest.mark.parametrize("directed", [False, True])
def test_live_infomap_values(settings, directed):
    for seed in range(8):
        edge_index, weight = random_graph(seed, directed=directed)
        labels = random_logits(30, 2 + seed, seed=seed).argmax(1)
        model = infomap_on(edge_index, weight, 30, settings)
        result = model.run(initial_partition=dict(enumerate((labels + 1).tolist())))
        ours = codelength(compute_flow(edge_index, weight, 30, **settings), labels)
        assert ours.item() == pytest.approx(result.codelength, abs=1e-9)


@pytest.mark.parametrize("directed", [False, True])
def test_live_infomap_value_of_a_tree(directed, tmp_path):
    edge_index, weight = random_graph(0, directed=directed)
    fine, middle, top = torch.arange(30) % 9, torch.arange(9) % 4, torch.arange(4) % 2
    lines = [f'{n % 9 % 2 + 1}:{n % 9 % 4 // 2 + 1}:{n % 9 // 4 + 1}:{n // 9 + 1} 0 "{n}" {n}'
             for n in range(30)]  # fmt: skip
    (tmp_path / "given.tree").write_text("\n".join(sorted(lines)) + "\n")
    result = infomap_on(edge_index, weight, 30, {}, cluster_data=tmp_path / "given.tree").run()
    ours = codelength(compute_flow(edge_index, weight, 30), [fine, middle, top])
    assert ours.item() == pytest.approx(result.codelength, abs=1e-9)


@pytest.mark.parametrize("settings", FLOW_SETTINGS, ids=str)
@pytest.mark.parametrize(("directed", "weighted"), [(False, False), (False, True), (True, True)])
def test_soft_value_and_gradient(device, settings, directed, weighted):
    edge_index, weight = random_graph(1, directed=directed, weighted=weighted)
    if not weighted:
        edge_index = edge_index.unique(dim=1)
    flow = compute_flow(edge_index, weight, 30, **settings).to(device)
    logits = random_logits(30, 7).requires_grad_()
    oracle = dense_flow(dense_adjacency(edge_index, weight, 30), **settings)
    expected = dense_codelength(*oracle, logits.softmax(1))
    (expected_grad,) = torch.autograd.grad(-1.7 * expected, logits)
    for s, from_logits in (logits, True), (logits.softmax(1), False):
        bits = codelength(flow, s.to(device), from_logits=from_logits)
        assert_close(bits.cpu(), expected, atol=1e-9, rtol=0)
        assert_close(torch.autograd.grad(-1.7 * bits, logits)[0], expected_grad, atol=1e-9, rtol=0)


def test_sharing_a_bridge_node_beats_every_hard_partition():
    pairs = "12 13 14 23 24 34 35 45 56 57 67 68 69 78 79 89".split()  # noqa: SIM905
    edge_index = torch.tensor([[int(node) - 1 for node in pair] for pair in pairs]).T
    flow = compute_flow(torch.cat([edge_index, edge_index.flip(0)], 1))
    left = torch.tensor([1, 1, 1, 1, 0.5, 0, 0, 0, 0])
    assert codelength(flow, torch.stack([left, 1 - left], 1)).item() == pytest.approx(2.846805)
    assert codelength(flow, left.long()).item() == pytest.approx(2.856844)


@pytest.mark.parametrize("settings", FLOW_SETTINGS[:4], ids=str)
@pytest.mark.parametrize("directed", [False, True])
def test_gradient_of_edge_weights(device, settings, directed):
    edge_index, weight = random_graph(2, 8, 12, directed=directed)
    edge_index, weight = edge_index.to(device), weight.to(device).requires_grad_()
    logits = random_logits(8, 3).to(device)

    def bits(weight):
        flow = compute_flow(edge_index, weight, 8, **settings)
        return codelength(flow, logits, from_logits=True) + codelength(flow, logits.argmax(1))

    assert torch.autograd.gradcheck(bits, [weight], fast_mode=True, nondet_tol=1e-9)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("settings", FLOW_SETTINGS[:4], ids=str)
def test_gradient_is_finite_in_degenerate_cases(device, dtype, settings):
    two_components = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]], device=device)
    saturated = 1e4 * torch.tensor([[1.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0]])
    for edge_index in two_components, two_components[:, :0], two_components[:, :1]:
        flow = compute_flow(edge_index, num_nodes=4, **settings)
        for logits in saturated, torch.zeros(4, 1), saturated.log():
            for from_logits in True, False:
                s = logits if from_logits else logits.softmax(1)
                s = s.to(device, dtype, copy=True).requires_grad_()
                bits = codelength(flow, s, from_logits=from_logits)
                bits.backward()
                assert s.grad.isfinite().all()
                assert_close(bits, codelength(flow, s.argmax(1)).to(dtype), atol=1e-5, rtol=0)


def test_graphs_without_links_or_nodes_cost_nothing(device, backend):
    no_links = torch.empty(2, 0, dtype=torch.long, device=device)
    for num_nodes in 0, 1, 5:
        flow = compute_flow(no_links, num_nodes=num_nodes)
        s = torch.full((num_nodes, 2), 0.5, device=device)
        assert flow.node_flow.sum() == codelength(flow, s) == codelength(flow, s[:, 0].long()) == 0


@pytest.mark.parametrize("settings", FLOW_SETTINGS[:2], ids=str)
def test_hierarchy_in_every_form(device, settings):
    edge_index, weight = random_graph(3)
    fine, parent = torch.arange(30) * 7 % 6, torch.tensor([2, 0, 0, 1, 2, 2])
    groups = [(fine == module).nonzero()[:, 0].tolist() for module in range(6)]
    tree = [[groups[m] for m in range(6) if parent[m] == top] for top in range(3)]
    expected = tree_codelength(
        *dense_flow(dense_adjacency(edge_index, weight, 30), **settings), tree
    )
    flow = compute_flow(edge_index, weight, 30, **settings).to(device)
    soft_fine, soft_parent = (torch.nn.functional.one_hot(s).double() for s in (fine, parent))
    for levels in (
        [fine, parent],
        [fine, parent[fine]],
        [soft_fine, soft_parent],
        [fine, soft_parent],
        [soft_fine, parent],
    ):
        bits = codelength(flow, [level.to(device) for level in levels])
        assert_close(bits.cpu(), expected, atol=1e-9, rtol=0)
    logits = [random_logits(*shape).to(device).requires_grad_() for shape in [(30, 6), (6, 3)]]
    assert torch.autograd.gradcheck(
        lambda *levels: codelength(flow, levels, from_logits=True), logits, fast_mode=True
    )


@pytest.mark.parametrize("settings", FLOW_SETTINGS[:4], ids=str)
@pytest.mark.parametrize("directed", [False, True])
def test_batch_equals_its_graphs(device, settings, directed):
    nothing = torch.empty(2, 0, dtype=torch.long)
    simple = [random_graph(n, n, 20, directed=directed)[0].unique(dim=1) for n in (9, 14)]
    graphs = [(nothing, 1), (simple[0], 9), (nothing, 3), (simple[1], 14), (nothing, 1)]
    sizes = torch.tensor([size for _, size in graphs])
    starts, batch = sizes.cumsum(0) - sizes, torch.repeat_interleave(sizes).to(device)
    edge_index = torch.cat([e + start for (e, _), start in zip(graphs, starts, strict=True)], 1)
    flow = compute_flow(edge_index.to(device), batch=batch, **settings).double()
    flows = [
        compute_flow(e, None, size, **settings).to(device, torch.float64) for e, size in graphs
    ]
    s = random_logits(28, 4).softmax(1).to(device)
    labels, parent = s.argmax(1), torch.tensor([0, 1, 1, 0], device=device)
    for finest, above in (s, []), (labels, []), (labels + 10**12 * batch, []), (labels, [parent]):
        parts = zip(flows, finest.split(sizes.tolist()), strict=True)
        expected = [codelength(one, [part, *above]) for one, part in parts]
        assert_close(codelength(flow, [finest, *above]), torch.stack(expected))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_with_large_weights(device, dtype):
    edge_index, weight = random_graph(4)
    weight, s = (weight * 1e4).to(dtype), random_logits(30, 5).softmax(1)
    expected = dense_codelength(*dense_flow(dense_adjacency(edge_index, weight, 30)), s)
    bits = codelength(compute_flow(edge_index, weight, 30).to(device), s.to(device, dtype))
    assert bits.dtype == torch.float32
    assert bits.item() == pytest.approx(expected.item(), abs=2e-3)


PATH = torch.tensor([[0, 1], [1, 2]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edge_weight": torch.tensor([1.0, -1])}, "negative"),
        ({"edge_weight": torch.tensor([1.0, torch.nan])}, "finite"),
        ({"edge_weight": torch.tensor([1.0, torch.inf])}, "finite"),
        ({"edge_weight": torch.ones(3)}, "shape"),
        ({"edge_weight": torch.ones(2, device="meta")}, "one device"),
        ({"num_nodes": 2}, "out of range"),
        ({"adj": -PATH}, "negative node id"),
        ({"adj": PATH << 40}, "number the nodes from 0"),
        ({"adj": torch.ones(3, 2, dtype=torch.long)}, r"\[2, E\]"),
        ({"adj": torch.ones(2, 3)}, "square"),
        ({"batch": torch.tensor([0, 0, 1])}, "two different graphs"),
        ({"batch": torch.tensor([1, 0, 0])}, "ascending"),
        ({"teleportation": 0}, "teleportation"),
        ({"teleport_to": "edges"}, "teleport_to"),
        ({"markov_time": -1}, "markov_time"),
    ],
)
def test_bad_graphs_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        compute_flow(**{"adj": PATH, **arguments})


@pytest.mark.parametrize(
    ("s", "message"),
    [
        (torch.ones(3, 2), "from_logits=True"),
        (torch.ones(3, 2).half(), "from_logits=True"),
        (torch.tensor([[2.0, -1]] * 3), "non-negative"),
        (torch.full((3, 2), torch.nan), "NaN"),
        (torch.ones(4, 1), "3 nodes"),
        (torch.ones(3), "integer labels"),
        (torch.ones(3, 0), "shape"),
        (torch.tensor([0, -1, 0]), "non-negative"),
        (torch.ones(3, 1, device="meta"), "device"),
        ([], "empty"),
        ([torch.tensor([0, 1, 1]), torch.tensor([0])], "each of the 2 clusters"),
        ([torch.tensor([0, 1, 1]), torch.tensor([0, 0, 1])], "nested"),
        ([torch.eye(3), torch.eye(2)], "each of the 3 clusters"),
        ([torch.eye(3), torch.ones(3, 2)], "from_logits=True"),
    ],
)
def test_bad_assignments_are_named(s, message):
    with pytest.raises(ValueError, match=message):
        codelength(compute_flow(PATH), s)
