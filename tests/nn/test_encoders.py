import pytest
import torch
import torch_geometric.nn as pyg

from neuromap_pyg.nn import Encoder
from tests.graphs import dense_adjacency, random_graph

NAMES = ["linear", "mlp", "gcn", "gin", "gat", "sage"]
N, F, HIDDEN, K = 30, 40, 7, 9


def features(sparse, seed=0):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(N, F, generator=generator, dtype=torch.float64)
    return x * (torch.rand(N, F, generator=generator) < 0.05) if sparse else x


def reference(name, ours):
    """PyG's model with the same parameters, and each first-layer weight."""
    options = {"num_layers": 2, "out_channels": K, "act": "selu", "norm": "batch_norm"}
    if name in ("linear", "mlp"):
        model = pyg.MLP([F, K] if name == "linear" else [F, HIDDEN, K], act="selu").double()
        pairs = [(lin.weight, lin.bias) for lin in model.lins]
    else:
        kind = {"gcn": pyg.GCN, "gin": pyg.GIN, "gat": pyg.GAT, "sage": pyg.GraphSAGE}[name]
        model, pairs = kind(F, HIDDEN, **options).double(), []
        for conv, layer in zip(model.convs, ours.layers, strict=True):
            if name == "gin":
                pairs.append((conv.nn.lins[0].weight, conv.nn.lins[0].bias))
                conv.nn.lins[1].load_state_dict(layer.out.state_dict())
            elif name == "sage":
                pairs.append((conv.lin_l.weight, conv.lin_l.bias))
                conv.lin_r.weight.data = layer.root_weight.data.T.clone()
            else:
                pairs.append((conv.lin.weight, conv.bias))
            if name == "gat":
                conv.att_src.data, conv.att_dst.data = layer.attention.data.T.reshape(2, 1, 1, -1)
    for (weight, bias), layer in zip(pairs, ours.layers, strict=True):
        weight.data, bias.data = layer.weight.data.T.clone(), layer.bias.data.clone()
    return model, pairs[0][0]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_values_and_gradients_equal_pygs(name, sparse, device):
    edge_index = random_graph(1, weighted=False)[0].unique(dim=1).to(device)
    x = features(sparse).to(device)
    ours = Encoder(name, F, HIDDEN, K, dropout=0).double()
    for layer in ours.layers:
        torch.nn.init.normal_(layer.bias)
    theirs, first_weight = reference(name, ours)
    ours.to(device), theirs.to(device)
    signal = ours.prepare(x.to_sparse() if sparse else x, edge_index)
    upstream = torch.randn(N, K, dtype=torch.float64, device=device)
    for training in (True, False):
        ours.train(training), theirs.train(training)
        out = ours(signal)
        expected = theirs(x) if name in ("linear", "mlp") else theirs(x, edge_index)
        torch.testing.assert_close(out, expected)
        (gradient,) = torch.autograd.grad(out, ours.layers[0].weight, upstream)
        (expected_gradient,) = torch.autograd.grad(expected, first_weight, upstream)
        torch.testing.assert_close(gradient, expected_gradient.T)
    torch.testing.assert_close(ours(x, edge_index), expected)


@pytest.mark.parametrize("name", ["gcn", "gin", "sage", "gat"])
def test_weights_enter_as_in_the_dense_formula(name):
    edge_index, weight = random_graph(2)
    x, incoming = features(False), dense_adjacency(edge_index, weight, N).T
    encoder = Encoder(name, F, HIDDEN, K, num_layers=1).double().eval()
    layer, identity = encoder.layers[0], torch.eye(N, dtype=torch.float64)
    hidden = x @ layer.weight
    if name == "gcn":
        looped = incoming + torch.diag(incoming.diag() == 0)
        scale = looped.sum(1).rsqrt()
        expected = scale[:, None] * looped * scale @ hidden + layer.bias
    elif name == "gin":
        expected = layer.out(torch.selu(layer.norm((incoming + identity) @ hidden + layer.bias)))
    elif name == "sage":
        mean = incoming / incoming.sum(1, keepdim=True).clamp_min(1e-9)
        expected = mean @ hidden + x @ layer.root_weight + layer.bias
    else:
        source, target = (hidden @ layer.attention).T
        score = torch.nn.functional.leaky_relu(source + target[:, None], 0.2).exp()
        score = score * incoming.clone().fill_diagonal_(1)
        expected = score / score.sum(1, keepdim=True) @ hidden + layer.bias
    torch.testing.assert_close(encoder(x, edge_index, weight), expected)


def test_sparse_features_are_never_made_dense():
    size = 200_000  # dense, they would take 160 GB
    x = torch.sparse_coo_tensor(torch.arange(size).repeat(2, 1), torch.ones(size))
    encoder = Encoder("linear", size, 1, 2).eval()
    layer = encoder.layers[0]
    torch.testing.assert_close(encoder(x), layer.weight + layer.bias)


def test_gradients_reach_mostly_zero_features():
    x = features(True).float().requires_grad_()
    encoder = Encoder("linear", F, 1, K).eval()
    encoder(x).sum().backward()
    torch.testing.assert_close(x.grad, encoder.layers[0].weight.sum(1).expand(N, F))


@pytest.mark.parametrize("share", [0.2, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(share, device):
    torch.manual_seed(0)
    encoder = Encoder("linear", 1, 1, 101, dropout=share).to(device)
    x = torch.ones(999, 1, device=device)
    ratio = encoder(x) / encoder.eval()(x)
    assert (ratio == 0).float().mean().item() == pytest.approx(share, abs=0.01)
    torch.testing.assert_close(
        ratio[ratio != 0], torch.full_like(ratio, 1 / (1 - share))[ratio != 0]
    )


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="unknown encoder 'gnn'"):
        Encoder("gnn", F, HIDDEN, K)
    with pytest.raises(ValueError, match="needs a graph"):
        Encoder("gcn", F, HIDDEN, K)(features(False))
    with pytest.raises(ValueError, match="expected 3 features"):
        Encoder("mlp", 3, HIDDEN, K)(features(False))


@pytest.mark.parametrize("name", ["gin", "sage"])
def test_a_sparse_tensor_is_adj_t_as_in_pyg(name):
    edge_index, x = random_graph(1, weighted=False)[0].unique(dim=1), features(False)
    ours = Encoder(name, F, HIDDEN, K).double().eval()
    theirs = reference(name, ours)[0].eval()
    adj_t = dense_adjacency(edge_index, None, N).T.to_sparse_csr()
    for form in (adj_t, adj_t.to_sparse_coo()):
        torch.testing.assert_close(ours(x, form), theirs(x, adj_t))
    torch.testing.assert_close(ours(x, adj_t), ours(x, edge_index))


@pytest.mark.parametrize("learned", ["x", "weight"])
@pytest.mark.parametrize("name", NAMES)
def test_prepared_inputs_that_are_learned_follow_their_updates(name, learned):
    edge_index, weight = random_graph(1)
    inputs = {"x": features(False), "weight": weight.double()}  # converted to the float32 model
    inputs[learned].requires_grad_()
    encoder = Encoder(name, F, HIDDEN, K).eval()
    prepared = encoder.prepare(inputs["x"], edge_index, inputs["weight"])
    for _ in range(2):
        outputs = encoder(prepared), encoder(inputs["x"], edge_index, inputs["weight"])
        torch.testing.assert_close(*outputs)
        gradients = [
            torch.autograd.grad(out.sum(), inputs[learned], allow_unused=True) for out in outputs
        ]
        torch.testing.assert_close(*gradients)
        inputs[learned].data.add_(0.5)


def test_prepared_constants_are_copies():
    edge_index, x = random_graph(1)[0], features(False).float()
    encoder = Encoder("sage", F, HIDDEN, K).eval()
    prepared = encoder.prepare(x, edge_index)
    expected = encoder(prepared)
    x.zero_()
    assert torch.equal(encoder(prepared), expected)
