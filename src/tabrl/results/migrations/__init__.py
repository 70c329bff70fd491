"""From each saved format to the next. Each step spells names as its own formats did, and so never changes."""

from .format_3 import from_format_3
from .format_4 import from_format_4
from .format_5 import from_format_5
from .formats_1_and_2 import from_format_1, from_format_2

STEPS = from_format_1, from_format_2, from_format_3, from_format_4, from_format_5
