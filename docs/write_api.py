"""Write docs/api.md from the signatures and docstrings of the public names: python -m docs.write_api"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import torch

import hf_mlvae_artree

PAGE = Path(__file__).with_name("api.md")
FIRST = ("train_artree", "Classifier", "ARTreeClassifier", "train_mlvae", "LatentSpace", "starter", "load_corpus")
OF_MODELS = ("forward", "generate", "posterior", "sample_prior")  # their other methods are internal
OPENING = """# Python API

Each name here is imported from `hf_mlvae_artree`. The models and configs also have all that transformers gives them.
`python -m docs.write_api` writes this page from the docstrings."""


def markdown(docstring: str) -> Iterator[str]:
    """Its paragraphs, with the arguments as a list and the examples as code."""
    for paragraph in docstring.split("\n\n"):
        if paragraph.startswith("Args:"):
            yield re.sub(r"(?m)^([\w*]+):", r"- `\1`:", textwrap.dedent(paragraph.removeprefix("Args:\n")))
        else:
            yield f"```pycon\n{paragraph}\n```" if paragraph.startswith(">>>") else paragraph


def signature(name: str, function: ast.FunctionDef) -> str:
    if any(ast.unparse(decorator) == "property" for decorator in function.decorator_list):
        return f"`{name}`"
    arguments = function.args
    arguments.args = [argument for argument in arguments.args if argument.arg not in ("self", "cls")]
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"`{name}({ast.unparse(arguments)})`"


def source(thing: object) -> ast.AST:
    return ast.parse(inspect.getsource(thing)).body[0]


def section(name: str) -> Iterator[str]:
    thing = getattr(hf_mlvae_artree, name)
    node = source(thing)
    methods: dict[str, ast.FunctionDef] = {}
    for member in node.body:
        if isinstance(member, ast.FunctionDef):
            methods.setdefault(member.name, member)
    called = (
        [node] if isinstance(node, ast.FunctionDef) else [own for own in methods.values() if own.name == "__init__"]
    )
    yield f"## {name}"
    yield from (signature(name, function) for function in called)
    yield from markdown(ast.get_docstring(node))
    fields = [member for member in node.body if isinstance(member, ast.AnnAssign) and member.value]
    if name.endswith("Config"):
        defaults = (f"`{field.target.id}={getattr(thing(), field.target.id)!r}`" for field in fields)
        yield textwrap.fill(f"The defaults are {', '.join(defaults)}.", 120, break_on_hyphens=False)
        return
    for method in methods.values():
        is_shown = method.name in OF_MODELS or not issubclass(thing, torch.nn.Module)
        if (docstring := ast.get_docstring(method)) and is_shown and not method.name.startswith("_"):
            yield f"### {name}.{method.name}"
            yield signature(method.name, method)
            yield from markdown(docstring)


def page() -> str:
    names = dict.fromkeys([*FIRST, *hf_mlvae_artree.__all__])
    contents = textwrap.fill(", ".join(f"[{name}](#{name.lower()})" for name in names), 120)
    return "\n\n".join([OPENING, contents, *(part for name in names for part in section(name))]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
