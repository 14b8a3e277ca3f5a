import unittest

from posts import parse_tags


class TagsTest(unittest.TestCase):
    def test_tidied(self):
        self.assertEqual(parse_tags("Python, ,Web "), ["python", "web"])
