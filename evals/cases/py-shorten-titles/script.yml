drafts:
- - path: titles.py
    old: |2
          if " " in text[:width]:
              cut = text[:width].rpartition(" ")[0].rstrip()
    new: ''
flaw:
- path: titles.py
  old: text[:width].rpartition
  new: cut.rpartition
