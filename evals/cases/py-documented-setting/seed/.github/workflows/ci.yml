name: CI
on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: python -m unittest
  deploy-files:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: |
          for name in $(grep -oh 'APP_[A-Z_]*' *.py); do
            grep -q "^$name=" deploy/example.env || { echo "error: deploy/example.env lacks $name"; exit 1; }
          done
