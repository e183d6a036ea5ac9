"""Reading users' graphs, and writing their communities."""
