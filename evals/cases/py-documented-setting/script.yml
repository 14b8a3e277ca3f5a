drafts:
- - path: deploy/example.env
    old: |
      APP_MAX_UPLOAD_MB=10
    new: ''
flaw:
- path: service.py
  old: size <=
  new: size <
