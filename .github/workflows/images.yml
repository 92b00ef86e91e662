# Builds both images, and runs the demo in each under the limits that clusters set.
name: Images

on:
  push:
    branches: [main]
  pull_request:
    paths:
      - .dockerignore
      - .github/workflows/images.yml
      - Dockerfile
      - containers/**
      - pyproject.toml
      - requirements.txt
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        target: [slim, full]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Make room for HCP's and MRIQC's images
        if: matrix.target == 'full'
        run: |
          sudo rm -rf /opt/hostedtoolcache /usr/local/.ghcup /usr/local/lib/android \
            /usr/share/dotnet /usr/share/swift
          docker image prune --all --force
          df -h /

      - name: Build
        run: docker build --target "$TARGET" --tag bids-myelin .

      - name: Run the demo with no account, home, network or writable root
        run: |
          mkdir out
          limits=(--rm --network none --read-only --tmpfs /tmp -e HOME=/nonexistent)
          limits+=(--user "$(id -u):$(id -g)" -v "$PWD/out:/out")
          docker run "${limits[@]}" bids-myelin --version
          demo=(docker run "${limits[@]}" --entrypoint python bids-myelin -m bids_myelin.demo)
          { "${demo[@]}" /out/study && "${demo[@]}" /out/raw --raw; } 2> log || { cat log; exit 1; }
          if grep Compiling log; then exit 1; fi
          test -s out/study/out/group/main/report.html
          if [ "$TARGET" = full ]; then
            docker run "${limits[@]}" --entrypoint python bids-myelin /src/containers/check_tools.py
          fi
