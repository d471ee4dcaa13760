"""Traces a Python function into the tile dialect. Types, errors and code all come from the library."""
