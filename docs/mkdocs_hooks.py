"""MkDocs hooks: lay the site out like the repository, and generate the reference from the code."""

import argparse
import ast
import re
from pathlib import Path

from mkdocs.structure.files import File, Files

from fpdetect.cli import build_parser

ROOT = Path(__file__).parents[1]
COMMAND_PAGE = "docs/commands.md"
API_PAGE = "docs/api.md"

# With the repository's paths, a relative link works both in the site and in a checkout.
PUBLISHED_PATTERNS = (
    "*.md",
    "LICENSE",
    "CITATION.cff",
    "docs/*",
    "examples/*",
    "recipes/*",
    "benchmarks/*",
    "fpdetect/bundled/*/README.md",
)
# Describes the keywords that every function with a model takes.
EXTRA_API_OBJECTS = ("fpdetect.inference.options.DetectorOptions",)


def on_config(config):
    """Take the navigation from the README's table of pages."""
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = re.findall(r"\[([^]]+)\]\(([^)#]+\.md)\)", readme.partition("## Manual")[2])
    config.nav = [
        {"Home": "README.md"},
        *({title: path} for title, path in pages if title[0].isupper()),
        {"Commands": COMMAND_PAGE},
        {"Python API": API_PAGE},
    ]


def on_files(files, config):
    """Replace the contents of `docs_dir` with the published files and the generated pages."""
    assets = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path for pattern in PUBLISHED_PATTERNS for path in ROOT.glob(pattern)]
    sources = [
        File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, False)
        for path in paths
        if path.is_file()
    ]
    generated = [
        File.generated(config, COMMAND_PAGE, content=render_command_reference()),
        File.generated(config, API_PAGE, content=render_api_reference()),
    ]
    return Files([*assets, *sources, *generated])


def render_command_reference():
    """Return the `--help` text of each command, as Markdown."""
    actions = build_parser()._actions
    (subparsers,) = (action for action in actions if isinstance(action, argparse._SubParsersAction))
    sections = [
        f"## {name}\n\n```text\n{parser.format_help()}```"
        for name, parser in subparsers.choices.items()
    ]
    return "\n\n".join(["# Commands", *sections])


def render_api_reference():
    """Return an mkdocstrings directive for each name in `fpdetect/__init__.pyi`."""
    stub = ast.parse((ROOT / "fpdetect" / "__init__.pyi").read_text("utf-8"))
    paths = [
        f"fpdetect.{statement.module}.{alias.name}"
        for statement in stub.body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    ]
    paths.sort(key=lambda path: path.rpartition(".")[2].lower())
    directives = [f"::: {path}" for path in (*paths, *EXTRA_API_OBJECTS)]
    return "\n\n".join(["# Python API", *directives])
