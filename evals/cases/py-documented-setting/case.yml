title: Make the upload limit a setting
kind: CI only
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
