flaw:
- path: sites.json
  old: M7B
  new: OT1
- path: sites.json
  old: ZK2
  new: AP1
- path: sites.json
  old: D9R
  new: UN1
