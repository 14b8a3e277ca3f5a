tests_to_change:
- tests/test_quotes.py::test_quote
flaw:
- path: data/rates-new.csv
  old: |
    B,587
    C,731
    D,1268
  new: |
    B,567
    C,742
    D,1133
