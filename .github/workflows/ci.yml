name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  readme:
    name: README on ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install, detect and test on Linux and macOS
        if: runner.os != 'Windows'
        run: |
          python3 -m venv .venv && . .venv/bin/activate && pip install . && fpdetect detect examples/library.flac
          pip install ".[test]" && pytest
      - name: Install, detect and test on Windows
        if: runner.os == 'Windows'
        shell: cmd
        run: |
          python -m venv .venv && call .venv\Scripts\activate && pip install . && fpdetect detect examples\library.flac || exit 1
          pip install ".[test]" && pytest

  checks:
    name: All checks, with every extra
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 45
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
