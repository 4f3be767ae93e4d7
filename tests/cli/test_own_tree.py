import json
from itertools import pairwise

import pytest

from tests.cli.running import CLINIC, run

pytestmark = pytest.mark.usefixtures("interpreted")

CHAIN = ["season", "smoker", "vaccinated", "flu", "bronchitis", "fever", "cough", "wheeze"]
ARCS = [f"--parent={child}={parent}" for parent, child in pairwise(CHAIN)]


@pytest.mark.parametrize(("question", "method"), [("mpe", "aobb"), ("partition", "and-or")])
def test_a_question_searches_along_the_given_arcs(question, method):
    result = run(question, CLINIC, "--method", method, *ARCS, "--no-simplify", "--format", "json")
    assert json.loads(result.stdout)["stats"]["height"] == len(CHAIN)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compile", CLINIC, *ARCS[1:]], "share a factor"),
        (["info", CLINIC, *ARCS, "--tree", "dfs"], "in place of --tree"),
        (["info", CLINIC, *ARCS, "--parent", "wheeze=flu"], "two parents"),
    ],
)
def test_arcs_that_make_no_pseudo_tree_are_refused(words, message):
    assert message in run(*words, status=2).stderr
