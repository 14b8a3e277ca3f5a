flaw:
- path: emitter.js
  old: |2
          if (called) return;
  new: ''
