"""The methods that Neuromap is compared with, one to a file."""
