import unittest

from posts import byline


class PostsTest(unittest.TestCase):
    def test_tags(self):
        self.assertEqual(byline("staff", ["news"]), "by staff #news")
