title: One tenant's settings leak into the next
kind: bug
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
