"""One host solver or modelling layer a file, built on the public API only."""
