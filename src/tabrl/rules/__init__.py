"""The equations, as parts that compile into one loop. Start with `interfaces.py`."""
