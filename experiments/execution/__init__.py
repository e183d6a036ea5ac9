"""Where cells run, what they cost, and what they ran with."""
