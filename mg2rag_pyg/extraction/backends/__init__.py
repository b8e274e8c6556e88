"""The built-in models of each role in `roles.py`, on the libraries that load them."""
