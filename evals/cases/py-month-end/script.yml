flaw:
- path: billing.py
  old: '[add_months(start, months) for months in range(1, count + 1)]'
  new: '[start := add_months(start, 1) for _ in range(count)]'
