"""What a cell does. Each task is a module with `run(cell, dataset, stopwatch, files)`."""
