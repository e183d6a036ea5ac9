"""Generated, public and users' own graphs."""
