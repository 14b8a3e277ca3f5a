import json
import unittest

from tests.test_wordfreq import run


class OptionsTest(unittest.TestCase):
    def test_top_as_json(self):
        self.assertEqual(json.loads(run("b a a", "--top", "1", "--json")), [{"word": "a", "count": 2}])
