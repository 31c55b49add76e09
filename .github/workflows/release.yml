# Pushing a tag such as v0.1.0 builds the wheels, tests them and publishes them on PyPI.
# PyPI must first list this workflow, with the environment `pypi`, as a trusted publisher.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build the wheels
        run: ./run wheel
      - name: Check that the tag names this version
        run: ls "dist/boresight-${GITHUB_REF_NAME#v}.tar.gz"
      - name: Test the wheels
        run: ./run pytest tests/test_install.py -k wheel
        env:
          BORESIGHT_WHEELS: dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
