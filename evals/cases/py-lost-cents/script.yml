flaw:
- path: bills.py
  old: 'in losers[: cents - sum(shares)]'
  new: in range(cents - sum(shares))
