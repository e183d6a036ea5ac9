"""Files of tensors and plain values that are written whole, and read back whole or not at all."""

import io
import os
import zipfile
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch


def save_atomically(content: Any, path: str | os.PathLike[str]) -> None:
    """A failed write must not destroy the earlier file at the same path."""
    partial = Path(f"{os.fspath(path)}.{uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            torch.save(content, file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_verified(path: str | os.PathLike[str], otherwise: str) -> Any:
    """The content on the CPU. `otherwise` ends the message that a damaged file gets."""
    verified = io.BytesIO()
    with open(path, "rb") as stored:
        try:
            # Torch's reader skips the checksums, so it gets only what Python's reader has checked.
            with zipfile.ZipFile(stored) as source, zipfile.ZipFile(verified, "w") as target:
                for name in source.namelist():
                    target.writestr(name, source.read(name))
            verified.seek(0)
            return torch.load(verified, map_location="cpu", weights_only=True)
        except MemoryError:
            raise
        except Exception as error:  # damage surfaces as errors of a dozen types
            raise ValueError(f"{path} is damaged{otherwise}") from error
