import pytest

from tests.cli.running import CLINIC, EXAMPLES, run

ORCHARD = EXAMPLES / "orchard.xml"


@pytest.mark.parametrize("words", [["decide", ORCHARD, "--policy"], ["mpe", CLINIC, "--start"]])
@pytest.mark.parametrize("text", ["[" * 100_000, "1" * 5000, "{\n,"], ids=["deep", "long", "bad"])
def test_json_that_cannot_be_read_is_refused_with_its_name(words, text, tmp_path):
    (path := tmp_path / "given.json").write_text(text)
    assert run(*words, path, status=2).stderr.startswith(f"orand: {path}")
