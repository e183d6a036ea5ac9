"""Public data sets, and how they are downloaded and cached."""
