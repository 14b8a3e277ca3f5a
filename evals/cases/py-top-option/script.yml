flaw:
- path: wordfreq.py
  old: (-item[1], item[0])
  new: -item[1]
