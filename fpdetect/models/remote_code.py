"""Copies of our modules for a model directory, which transformers runs with `trust_remote_code`.

transformers loads only modules that lie beside the config, so each module that an entry point
imports is copied to a flat name, with its imports of fpdetect made relative. Nothing else changes.
"""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

_PACKAGE = "fpdetect"
_PACKAGE_PARENT = Path(__file__).parents[2]
_DEPENDENCY_HEADER = (
    "\n\nif False:  # transformers finds dependencies only in imports of this form.\n"
)


def get_flat_name(module: str) -> str:
    """Return the name of the copy of `module`, such as `fpdetect_core_grid`."""
    return module.replace(".", "_")


def write_remote_code(entry_modules: Iterable[str], directory: Path) -> None:
    """Copy `entry_modules`, and all of our modules that they import, into `directory`."""
    pending = list(entry_modules)
    copied = set()
    while pending:
        module = pending.pop()
        if module in copied:
            continue
        copied.add(module)
        source, dependencies = _flatten_imports(_get_source_path(module).read_text("utf-8"))
        header = f"# A copy of {module}, written by `fpdetect export`. Apache License 2.0.\n"
        (directory / f"{get_flat_name(module)}.py").write_text(header + source, "utf-8")
        pending += dependencies


def _get_source_path(module: str) -> Path:
    path = _PACKAGE_PARENT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _flatten_imports(source: str) -> tuple[str, set[str]]:
    """Return `source` with relative imports, and the modules that it imports at run time."""
    tree = ast.parse(source)
    lines = source.split("\n")
    type_only = set(_find_type_only_statements(tree))
    dependencies: set[str] = set()
    imports = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and str(node.module).partition(".")[0] == _PACKAGE
    ]
    for node in sorted(imports, key=lambda node: node.lineno, reverse=True):
        statements = ["pass"]
        if node not in type_only:
            rewritten = [_rewrite_import(str(node.module), alias) for alias in node.names]
            statements = [statement for statement, _ in rewritten]
            dependencies.update(module for _, module in rewritten)
        indent = " " * node.col_offset
        lines[node.lineno - 1 : node.end_lineno] = [indent + statement for statement in statements]
    text = "\n".join(lines)
    undeclared = [
        name for name in sorted(map(get_flat_name, dependencies)) if f"from .{name} " not in text
    ]
    if undeclared:
        text += _DEPENDENCY_HEADER + "".join(f"    from .{name} import *\n" for name in undeclared)
    return text, dependencies


def _find_type_only_statements(tree: ast.Module) -> Iterator[ast.stmt]:
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            yield from node.body


def _rewrite_import(parent: str, alias: ast.alias) -> tuple[str, str]:
    """Return the relative form of `from parent import alias`, and the module that it loads."""
    submodule = f"{parent}.{alias.name}"
    path = _get_source_path(submodule)
    if path.exists() and alias.name.islower():
        name = alias.asname or alias.name
        return f"from . import {get_flat_name(submodule)} as {name}", submodule
    return f"from .{get_flat_name(parent)} import {ast.unparse(alias)}", parent
