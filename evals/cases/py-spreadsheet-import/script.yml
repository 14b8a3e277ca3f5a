flaw:
- path: contacts.py
  old: io.StringIO(data.decode("utf-8-sig"), newline="")
  new: data.decode("utf-8-sig").splitlines()
