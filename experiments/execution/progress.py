"""A run's progress: a bar in a terminal, and elsewhere a line for each result."""

from rich import progress
from rich.console import Console

from ..cell import Cell


class Progress(progress.Progress):
    def __init__(self, total: int, pending: int, live: bool) -> None:
        console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        super().__init__(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            disable=not (live and console.is_terminal),
        )
        self._bar = self.add_task("", total=total, completed=total - pending)
        if pending < total:
            console.print(f"Resuming: {total - pending} of {total} results are there already.")

    def begin(self, cell: Cell) -> None:
        self.update(self._bar, description=cell.label)

    def end(self, cell: Cell, status: str) -> None:
        self.advance(self._bar)
        if self.disable:
            (bar,) = self.tasks
            self.console.print(f"[{bar.completed}/{bar.total}] {cell.label}: {status}")
