"""The examples and the docs' Python snippets run as they are written."""

import ast
import logging
import re
import runpy
import shlex
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

from docs import write_api

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"```console\n\$ (.*?)\n(.*?)```", README, re.DOTALL)
WALKTHROUGHS = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/walkthroughs/*.md"))
EXPECTED = {
    "trainer.py": r"accuracy (1\.00|0\.9\d)",
    "accelerate_loop.py": r"epoch 5: .*\n(.+\.\n){3}",
    "pipelines.py": r"(?s)'label': 'positive'.*'parents'.*We study .*a code of 32 numbers",
    "demo.py": r"(?s)friendly.  complaint -> complaint.*-> question.*0\.\d\d  (complaint|praise).*none of these  12345",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_examples_run(name, monkeypatch, capsys, caplog):
    caplog.set_level(logging.getLogger("hf_mlvae_artree").level, "hf_mlvae_artree")  # to restore what an example sets
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    assert re.search(EXPECTED[name], capsys.readouterr().out)


@pytest.mark.parametrize("page", ["docs/artree.md", "docs/explanations.md", "docs/mlvae.md", *WALKTHROUGHS])
def test_snippets_run(page, tmp_path, monkeypatch):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert snippets
    monkeypatch.chdir(tmp_path)
    exec("\n".join(snippets), {})


@pytest.mark.parametrize(("line", "output"), COMMANDS, ids=[" ".join(line.split()[:2]) for line, _ in COMMANDS])
def test_the_readmes_commands_print_what_it_shows(run, line, output):
    words = shlex.split(line)
    if "--writer" in words and not try_to_load_from_cache(words[words.index("--writer") + 1], "model.safetensors"):
        pytest.skip("needs the writer, which `make demo` downloads")
    assert run(*words).stdout.strip() == output.strip()


def test_the_readmes_snippets_give_what_their_comments_show(tmp_path, monkeypatch):
    """A bare expression's value is a comment below it, or a number, list or string beside it. Numbers are rounded."""
    monkeypatch.chdir(tmp_path)
    code, names, compared = "\n".join(re.findall(r"```python\n(.*?)```", README, re.DOTALL)), {}, 0
    for statement in ast.parse(code).body:
        rest = "\n".join(code.splitlines()[statement.end_lineno - 1 :]).encode()[statement.end_col_offset :].decode()
        shown = " ".join(re.findall(r"# (.*)", re.match(r"(?: +# [-\d\['\"].*)?(?:\n# .*)*", rest)[0]))
        if not (shown and isinstance(statement, ast.Expr)):
            exec(ast.unparse(statement), names)
            continue
        value, compared = eval(ast.unparse(statement), names), compared + 1
        value = value[0] if isinstance(value, list) and not shown.startswith("[") else value
        if number := re.fullmatch(r"-?\d+\.(\d+)", shown):
            value = f"{float(value):.{len(number[1])}f}"
        assert shown in (str(value), repr(value))
    assert compared


def test_the_api_page_is_what_the_docstrings_give():
    assert write_api.PAGE.read_text(encoding="utf-8") == write_api.page(), "Run python -m docs.write_api."
