"""`tabrl sweep`."""


def sweep() -> None:
    """Compare settings over many seeds."""
    raise NotImplementedError
