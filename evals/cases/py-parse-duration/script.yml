flaw:
- path: durations.py
  old: re.fullmatch
  new: re.match
