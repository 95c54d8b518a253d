import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import hf_mlvae_artree

PACKAGE = Path(hf_mlvae_artree.__file__).parent
LAYERS = [
    "cli",
    "generation",
    "classification",
    "training",
    "saved",
    "metrics data text",
    "modeling",
    "configuration starters",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}


def imports():
    """For each module inside a subpackage, the others that it imports, be it in a function or for a type."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.glob("*/**/*.py")
    }
    found = {}
    for module, path in paths.items():
        found[module] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                target = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                found[module] |= {target, *(f"{target}.{name.name}" for name in node.names)} & paths.keys()
    return found


def test_imports_run_one_way_and_in_no_circle():
    found = imports()
    pairs = [(module, target) for module, targets in found.items() for target in targets]
    assert not [pair for pair in pairs if DEPTH[pair[1].split(".")[1]] < DEPTH[pair[0].split(".")[1]]]
    TopologicalSorter(found).prepare()  # which raises on a circle


def test_prediction_imports_nothing_from_training():
    script = """
import sys
from hf_mlvae_artree import Classifier
Classifier.from_pretrained("sentiment-votes").explain("Not bad.")
print([name for name in sys.modules if name.startswith("hf_mlvae_artree") and ".training" in name])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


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
