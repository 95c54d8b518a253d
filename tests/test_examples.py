"""The examples and the docs' Python snippets run as they are written."""

import re
import runpy
from pathlib import Path

import pytest

from docs import write_api

ROOT = Path(__file__).parent.parent
WALKTHROUGHS = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/walkthroughs/*.md"))
EXPECTED = {
    "trainer.py": r"accuracy (1\.00|0\.9\d)",
    "accelerate_loop.py": r"epoch 5: .*\n(.+\.\n){3}",
    "pipelines.py": r"(?s)'label': 'positive'.*'parents'.*We study .*a code of 32 numbers",
    "demo.py": r"saved and loaded again: .*'label': 'complaint'",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_examples_run(name, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    assert re.search(EXPECTED[name], capsys.readouterr().out)


@pytest.mark.parametrize("page", ["README.md", "docs/artree.md", "docs/mlvae.md", *WALKTHROUGHS])
def test_snippets_run(page, tmp_path, monkeypatch):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert snippets
    monkeypatch.chdir(tmp_path)
    exec("\n".join(snippets), {})


def test_the_api_page_is_what_the_docstrings_give():
    assert write_api.PAGE.read_text(encoding="utf-8") == write_api.page(), "Run python -m docs.write_api."
