name: CI
on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: python -m unittest
  changes:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: |
          for name in $(sed -n 's/^def \([a-z][a-z_]*\).*/\1/p' textkit/*.py); do
            grep -q "$name" CHANGES.md || { echo "error: CHANGES.md does not mention $name"; exit 1; }
          done
