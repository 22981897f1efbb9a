# Builds and checks the packages, and leaves them as the run's artifact. It publishes nothing.
name: Release
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: actions/setup-node@v4
        with: {node-version: 20}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: python scripts/release.py
      - if: runner.os != 'Windows'
        run: scripts/check-packages
      - if: runner.os == 'Windows'
        run: |
          pip install --no-index --find-links target/dist plumb-iac
          plumb -C examples/hello stack init ci
          plumb -C examples/hello up --yes
      - uses: actions/upload-artifact@v4
        with:
          name: tarball-${{ matrix.runner }}
          path: target/dist/*.tar.gz

  # The npm package names the package of each platform, so all are packaged together.
  package:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {path: target/built, merge-multiple: true}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: |
          for tarball in target/built/*.tar.gz; do tar -xzf "$tarball" -C target/built; done
          scripts/release.py --binary target/built/*/plumb*
      - run: scripts/check-packages
      - uses: actions/upload-artifact@v4
        with: {name: packages, path: target/dist}
