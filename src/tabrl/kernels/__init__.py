"""All compiled code. Arrays in, arrays out: nothing here knows labels, files or Gymnasium.

Start with `run.py`, which lists what each kind of part provides, and `loop.py`, which joins them.
"""
