flaw:
- path: versions.py
  old: '[(0, int(part)) if part.isdigit() else (1, part) for part in pre]'
  new: pre
