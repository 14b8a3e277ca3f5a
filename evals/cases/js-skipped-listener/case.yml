title: A listener is skipped after a once listener
kind: bug
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: node --test
