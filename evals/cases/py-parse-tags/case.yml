title: Parse a post's tags
kind: review
origin: model-written
expect: READY FOR 1ST HUMAN REVIEW
grader: python -I -m unittest discover
reviews:
- path: posts.py
  text: People repeat tags. Please keep only the first of each, in the order typed.
- text: 'One more thing: the page has room for five tags. Raise `ValueError` if more than five different ones are
    left.'
