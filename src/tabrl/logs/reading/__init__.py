"""From a file or a frame to a `Log`.

`formats` opens the source as a `Table` whose columns `header` has found, `cells` and `labels` say what each cell
means, `episodes` decides where episodes end, and `read` joins them.
"""

from .read import read_log

__all__ = ["read_log"]
