import unittest

from tenants import load


class HeldOutTest(unittest.TestCase):
    def test_lists_in_defaults(self):
        load({})["features"]["enabled"].append("beta")
        self.assertEqual(load({})["features"]["enabled"], ["search"])

    def test_overrides_stay_apart(self):
        overrides = {"theme": {"colours": ["red"]}}
        load(overrides)["theme"]["colours"].append("blue")
        self.assertEqual(overrides, {"theme": {"colours": ["red"]}})
