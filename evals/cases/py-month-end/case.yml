title: Subscriptions that start on the 31st crash the billing run
kind: bug
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
