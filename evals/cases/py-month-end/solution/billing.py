from calendar import monthrange


def add_months(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return day.replace(year=year, month=month + 1, day=min(day.day, monthrange(year, month + 1)[1]))


def renewals(start, count):
    """The next `count` monthly renewal dates."""
    return [add_months(start, months) for months in range(1, count + 1)]
