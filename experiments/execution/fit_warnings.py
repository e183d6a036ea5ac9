"""What a method or a reader has to tell the user, as text that a record can hold."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Torch's notices on the state of its sparse tensors are not about the user's result.
_TORCHS_NOTICES = ("Sparse CSR", "Sparse CSC", "Sparse BSR", "Sparse BSC", "Sparse invariant")


def is_for_the_user(warning: warnings.WarningMessage) -> bool:
    is_notice = str(warning.message).startswith(_TORCHS_NOTICES)
    return issubclass(warning.category, UserWarning) and not is_notice


@contextmanager
def collect_warnings(texts: list[str]) -> Iterator[None]:
    """Add the block's user warnings to `texts`, each once, also if the block fails."""
    with warnings.catch_warnings(record=True) as caught:
        # What is stored must not depend on the filters of the process that happened to run it.
        warnings.simplefilter("default", UserWarning)
        try:
            yield
        finally:
            said = [str(warning.message) for warning in caught if is_for_the_user(warning)]
            texts[:] = dict.fromkeys(texts + said)
