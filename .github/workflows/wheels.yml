# Builds a wheel on each platform, and checks it on the oldest and the newest Python.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        # The kernels are linked when they are loaded, so the builder's system sets no floor.
        include:
          - { os: ubuntu-24.04, tag: manylinux2014_x86_64 }
          - { os: ubuntu-24.04-arm, tag: manylinux2014_aarch64 }
          - { os: macos-15, tag: macosx_11_0_arm64 }
          - { os: macos-15-intel, tag: macosx_10_15_x86_64 }
          - { os: windows-2022, tag: win_amd64 }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      PIP_PREFER_BINARY: "1" # The newest Numba has no wheel for Intel Macs.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build
        run: |
          pip install wheel
          pip wheel --no-deps --wheel-dir dist .
          wheel tags --remove --platform-tag ${{ matrix.tag }} dist/*.whl
      - name: Check on Python 3.11
        run: pip install dist/*.whl && python .ci/check_wheel.py
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.os == 'macos-15-intel' && '3.13' || '3.14' }}
      - name: Check on the newest Python
        run: pip install dist/*.whl && python .ci/check_wheel.py
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.tag }}
          path: dist/*.whl
