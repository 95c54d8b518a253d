import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import hf_mlvae_artree

PACKAGE = Path(hf_mlvae_artree.__file__).parent
LAYERS = [
    "cli",
    "classification generation",
    "training",
    "metrics data text",
    "modeling",
    "configuration starters",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}


def test_imports_run_one_way():
    upward = []
    for path in PACKAGE.glob("*/**/*.py"):
        package = path.relative_to(PACKAGE.parent).parent.parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                target = resolve_name("." * node.level + (node.module or ""), ".".join(package)).split(".")
                if DEPTH[target[1]] < DEPTH[package[1]]:
                    upward.append((path.name, target))
    assert not upward


@pytest.mark.parametrize(
    "imports",
    [
        "import hf_mlvae_artree, sys; assert 'torch' not in sys.modules; import sentence_transformers",
        "import transformers.pipelines, hf_mlvae_artree",
        "import hf_mlvae_artree.configuration.mlvae",
    ],
)
def test_the_models_are_registered_in_any_order_of_imports(imports):
    use = "import transformers as t, hf_mlvae_artree as ours; t.pipeline('tree-explanation', ours.starter('sentiment'))"
    result = subprocess.run([sys.executable, "-c", f"{imports}; {use}"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
