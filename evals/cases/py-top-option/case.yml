title: Add --top and --json to wordfreq
kind: feature
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
