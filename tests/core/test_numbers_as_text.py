import pytest

from tabrl.core.statistics import describe
from tabrl.core.text import significant


@pytest.mark.parametrize(
    ("number", "text"), [(0.123456, "0.1235"), (-12345.6, "-12346"), (9999.9, "10000"), (2e12, "2e+12")]
)
def test_a_whole_part_is_written_in_full_unless_it_is_huge(number, text):
    assert significant(number) == text


def test_a_wide_interval_has_no_exponent():
    """The standard error is 10, and Student's t with one degree of freedom is 12.7."""
    assert describe([-220, -200]) == "-210 ± 127"
