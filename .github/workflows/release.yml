name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  component:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: rustup default 1.100 && rustup component add clippy rustfmt
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: .ci/run
      - run: npm run release -- main packages
      - uses: actions/upload-artifact@v7
        with:
          name: component
          path: dist/bridge.wasm
      - uses: actions/upload-artifact@v7
        with:
          name: main
          path: packages

  host:
    needs: component
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: actions/download-artifact@v8
        with:
          name: component
          path: component
      - run: rustup default 1.100
      - name: Build the host, and precompile the one component that all platforms share
        run: |
          if [ "$RUNNER_OS" = Linux ]; then
            # A static host runs on Alpine, and on any glibc.
            export CARGO_BUILD_TARGET="$(uname -m)-unknown-linux-musl" TARGET_CC=musl-gcc
            sudo apt-get update && sudo apt-get install --yes musl-tools
            rustup target add "$CARGO_BUILD_TARGET"
          fi
          npm run build -- component/bridge.wasm
      - run: npm ci --ignore-scripts
      - run: npm run test:platforms -- native
      - name: Run the tests in pi that need nothing of Linux
        run: node --test --test-concurrency=1 tests/pi/{approvals,arguments,config,draw,flat,http,tools}.test.mjs
      - run: npm run release -- host packages
      - uses: actions/upload-artifact@v7
        with:
          name: host-${{ matrix.os }}
          path: packages

  publish:
    needs: host
    runs-on: ubuntu-24.04
    environment: npm
    # npm's trusted publishing takes this token, so no secret is stored.
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: actions/download-artifact@v8
      - name: Publish the hosts, and then the package that depends on them
        run: for package in ./host-*/*.tgz ./main/*.tgz; do npm publish "$package" --access public; done
