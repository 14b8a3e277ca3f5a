title: Add query parameters to a link
kind: feature
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: node --test
