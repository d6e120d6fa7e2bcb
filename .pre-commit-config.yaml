# The hooks use the tools of the active environment: pip install -e ".[dev]" && pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^fpdetect/
        pass_filenames: false
      - id: import-linter
        name: import layers
        entry: lint-imports
        language: system
        files: ^fpdetect/
        pass_filenames: false
