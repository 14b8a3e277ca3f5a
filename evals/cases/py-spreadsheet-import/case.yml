title: Contacts exported from a spreadsheet do not import
kind: bug
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
