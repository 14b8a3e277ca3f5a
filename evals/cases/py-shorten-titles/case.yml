title: Shorten long titles
kind: review
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
reviews:
- path: titles.py
  text: Cutting in the middle of a word looks broken. Keep as many whole words as fit, with no space before the
    mark. Only if even the first word is too long, cut inside it.
