# Shows on each pull request that neither a run nor a preview gets past its proxy. It uses a sealed network.
name: Smoke

on: pull_request

permissions:
  contents: read

concurrency:
  group: smoke-${{ github.ref }}
  cancel-in-progress: true

jobs:
  egress:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Build and install Postern, and try the action
        uses: ./
        with:
          run: test -f action.yml

      - name: Checks P0 to P4 and PP0 to PP5
        shell: bash
        run: /usr/local/bin/postern smoke egress preview --no-skips --only P0,P1,P2,P3,P4,PP0,PP1,PP2,PP3,PP4,PP5
