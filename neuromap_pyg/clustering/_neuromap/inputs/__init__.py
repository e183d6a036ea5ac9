"""What the default does for points, and for graphs with several types of node."""
