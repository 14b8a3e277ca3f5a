title: Parse durations such as 1h30m
kind: feature
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
