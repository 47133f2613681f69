"""Measures Tenon beside other runtimes. `scripts/bench --help` lists the commands."""
