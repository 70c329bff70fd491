import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

matplotlib.use("agg")


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")
