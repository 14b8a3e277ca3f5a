drafts:
- - path: posts.py
    old: |2
          tags = list(dict.fromkeys(tags))
          if len(tags) > 5:
              raise ValueError("a post can have at most 5 tags")
    new: ''
- - path: posts.py
    old: |2
          if len(tags) > 5:
              raise ValueError("a post can have at most 5 tags")
    new: ''
flaw:
- path: posts.py
  old: len(tags) > 5
  new: text.count(",") >= 5
