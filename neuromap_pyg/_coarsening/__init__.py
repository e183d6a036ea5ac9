"""What the pooling layers and the hierarchy transform share: modules, and the graph of them."""
