"""The snippets in the documentation run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_snippets_run(page, fresh_python):
    snippets = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / page).read_text())
    if page == "README.md" and not snippets:
        pytest.skip("the README has no Python snippet")
    assert snippets
    fresh_python("\n".join(snippets))
