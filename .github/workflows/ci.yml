name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.txt
      - run: .ci/run
        env:
          HGR_TEST_CHROMIUM: google-chrome

  # The README's first command, and the tests that are quick and need nothing of Unix.
  systems:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.txt
      - run: python -m pip install -c requirements.txt -e .
      - run: hgr quickstart
      - run: python -m pip install -r requirements.txt
      - run: >-
          python -m pytest -n 2 tests/test_systems.py tests/test_formats.py tests/test_recordings.py
          tests/test_annotations.py tests/test_skeletons.py tests/test_cli_output.py
          tests/test_metrics_events.py tests/test_export_guards.py
        env:
          PYTHONUTF8: "1" # For the files that the tests write. test_systems.py checks that the library does without.

  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx install uv
      - run: .ci/wheels
