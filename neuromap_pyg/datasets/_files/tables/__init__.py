"""Tables: their layout, and what their columns say of links and nodes."""
