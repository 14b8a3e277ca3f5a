from dataclasses import dataclass


@dataclass
class Page:
    items: list
    number: int
    pages: int

    @property
    def has_next(self):
        return self.number < self.pages


def paginate(items, number, size=10):
    pages = max(1, len(items) // size)
    if not 1 <= number <= pages:
        raise IndexError(f"there is no page {number}")
    start = (number - 1) * size
    return Page(items[start : start + size], number, pages)
