name: checks

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        checks: [lint test, test-slow, test-models, run, wheel, conda, slurm]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # As root, since the slurm check installs and starts Slurm.
      - run: sudo env "PATH=$PATH" .ci/run ${{ matrix.checks }}
