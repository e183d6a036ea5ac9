"""From features or links to the fixed rows that a head is trained on."""
