title: Limit requests with a token bucket
kind: partly built
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
