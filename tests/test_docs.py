"""The Python blocks of the manual run as written, and the docstrings' examples give what they show."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest
from fakes import picture

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted((ROOT / "mg2rag_pyg").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def run_blocks(page):
    names = {}
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    assert blocks
    for block in blocks:
        exec(compile(block, page, "exec"), names)


@pytest.mark.parametrize("page", ["docs/searching.md", "docs/extending.md", "docs/method.md"])
def test_a_page_runs_on_the_index_that_the_readme_builds(page, fake_defaults, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    picture("red").save("photo.jpg")
    run_blocks("README.md")
    assert "pilot" in capsys.readouterr().out
    run_blocks(page)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples(module):
    failed, tried = doctest.testmod(import_module(module))
    assert tried and not failed
