"""A fit's own random numbers, so that it neither reads nor changes its caller's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_global_state_lock = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device, own_module: bool) -> Iterator[torch.Generator]:
    """The generator of a fit on `device`.

    A user's `own_module` can draw only from torch's global generators. Its fit borrows those, one
    fit at a time, and then restores them.
    """
    if not own_module:
        yield torch.Generator(device).manual_seed(seed)
        return
    on_gpu = device.type == "cuda"
    with _global_state_lock, torch.random.fork_rng([device] if on_gpu else [], device_type="cuda"):
        generator = torch.default_generator.manual_seed(seed)
        if on_gpu:
            index = torch.cuda.current_device() if device.index is None else device.index
            generator = torch.cuda.default_generators[index].manual_seed(seed)
        yield generator


def draw_seed(generator: torch.Generator) -> int:
    """A seed for a routine that makes its own generator."""
    return int(torch.randint(2**31, (), generator=generator, device=generator.device))


def sample_ids(size: int, count: int, generator: torch.Generator) -> torch.Tensor:
    """`count` of `size` ids, ascending, drawn without replacement."""
    return torch.randperm(size, generator=generator, device=generator.device)[:count].sort().values
