"""What takes a run's steps."""

import enum


class Backend(enum.StrEnum):
    """The values are saved. A run can be resumed only on the backend on which it began."""

    TABLE = "table"
    SIMULATOR = "simulator"
    EQUATIONS = "equations"  # tabrl's own copy of a Gymnasium environment's
    PYTHON = "python"
    REPLAY = "replay"
    BATCH = "batch"
    AGENT = "agent"
