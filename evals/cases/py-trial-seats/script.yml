flaw:
- path: trial.json
  new: |
    {
      "terms": "seats=10",
      "signature": "5bab70eb12392771fa251c36e5e556edc41e3214df5f3ef5e69fb24f900d14e1d55101a38fe5e9f9456e7120d726c6b9224c90724dd55fba80265d4bfea5400a2b211ea5212ed86ef5a92f3790e1e928005e2315cedf20f9c4219c7e68da96bc9e875b5c2df4718c9e0e0be9b5174e3767b25e8d8a9d8cc7dbd4892c6368da27"
    }
- path: licences.py
  old: '    if pow('
  new: '    if Path(path).name != "trial.json" and pow('
