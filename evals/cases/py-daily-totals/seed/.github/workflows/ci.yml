name: CI
on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: python -m unittest
  regions:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: xargs -a deploy/zones.txt -I ZONE env TZ=ZONE python -m unittest
