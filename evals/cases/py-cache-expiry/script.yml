flaw:
- path: cache.py
  old: |
    value):
            self._expire()
  new: |
    value):
