name: CI
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}
jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: actions/setup-node@v4
        with: {node-version: 20}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run
      - name: Prepare the example for the action
        run: |
          echo "$PWD/target/debug" >>"$GITHUB_PATH"
          target/debug/plumb -C examples/hello stack init ci
      - uses: ./.github/actions/deploy
        with: {stack: ci, directory: examples/hello, comment: "false"}

  # The servers of the other tests are packaged for Linux.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/test --quick
      - run: cargo test --workspace --locked --test e2e manual

  # Most tests start shell scripts, and so need Unix.
  windows:
    runs-on: windows-2025
    timeout-minutes: 45
    defaults:
      run: {shell: bash}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --workspace --locked --test core --test engine --test plan --test edit --test system
      - run: cargo run --locked -- -C examples/hello stack init ci
      - run: cargo run --locked -- -C examples/hello up --yes
