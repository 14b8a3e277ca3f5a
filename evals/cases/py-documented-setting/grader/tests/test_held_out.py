import unittest
from pathlib import Path

from service import accepts, settings


class HeldOutTest(unittest.TestCase):
    def test_the_boundary(self):
        chosen = settings({"APP_MAX_UPLOAD_MB": "2"})
        self.assertEqual([accepts(2 * 1024 * 1024 + extra, chosen) for extra in (0, 1)], [True, False])

    def test_the_example_lists_it(self):
        self.assertIn("APP_MAX_UPLOAD_MB=", Path("deploy/example.env").read_text())
