"""Generated graphs with known communities."""
