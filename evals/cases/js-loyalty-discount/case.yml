title: Discount for loyal customers
kind: vague
origin: model-written
expect: SPEC INCOMPLETE
grader: node --test
