flaw:
- path: links.js
  old: value ?? []
  new: value || []
