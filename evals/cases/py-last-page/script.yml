flaw:
- path: pager.py
  old: (len(items) + size - 1) // size
  new: len(items) // size + 1
