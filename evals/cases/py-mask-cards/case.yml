title: Mask card numbers in the log
kind: built
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
