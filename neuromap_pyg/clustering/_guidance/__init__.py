"""What a user knows of the answer: some labels, an earlier partition, and limits on size."""
