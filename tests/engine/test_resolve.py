import cloudpickle
import pytest

from tabrl import TabrlError
from tabrl.algorithms import Algorithm
from tabrl.engine.resolve import load_named

from helpers import python

RULES = """
from dataclasses import dataclass
from tabrl import QLearning

SCALE = 2

def scaled(x):
    return SCALE * x

@dataclass(frozen=True)
class Mine(QLearning):
    def bonus(self):
        return scaled(10)
"""


def test_a_named_object_is_uncalled_fresh_and_travels_without_its_file(tmp_path):
    (file := tmp_path / "my.rules.py").write_text(RULES)
    first = load_named(f"{file}:Mine", "algorithm", Algorithm)
    file.write_text(RULES.replace("SCALE = 2", "SCALE = 3"))
    second, scaled = (load_named(f"{file}:{name}", "algorithm", Algorithm) for name in ("Mine", "scaled"))
    assert (first().bonus(), second().bonus()) == (20, 30)
    with pytest.raises(TabrlError, match=r"defines no 'Min'\. It has Mine\.$"):
        load_named(f"{file}:Min", "algorithm", Algorithm)
    file.unlink()
    packed = cloudpickle.dumps((first(), second, scaled))
    assert (
        python(f"import pickle; a, B, f = pickle.loads({packed!r}); print(a.bonus(), B().bonus(), f(1))") == "20 30 3"
    )
