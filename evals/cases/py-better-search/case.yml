title: Improve search
kind: vague
origin: model-written
expect: SPEC INCOMPLETE
grader: python -I -m unittest discover
