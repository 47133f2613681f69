"""The models that are measured: how each is made, cached and fed."""
