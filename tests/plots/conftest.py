import io
from xml.etree import ElementTree

import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def written():
    """The pieces of text in the rendered figure. A formula would come out in fragments."""

    def texts(ax):
        picture = io.StringIO()
        with pyplot.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(picture, format="svg")
        return [element.text or "" for element in ElementTree.fromstring(picture.getvalue()).iterfind(".//{*}text")]

    return texts
