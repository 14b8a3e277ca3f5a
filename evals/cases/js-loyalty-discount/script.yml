flaw:
- path: checkout.js
  old: orders >= 12 ? Math.round(full * 0.93)
  new: yearsActive >= 2 ? Math.round(full * 0.9)
