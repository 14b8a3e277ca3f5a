def add_months(day, months):
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return day.replace(year=year, month=month + 1)


def renewals(start, count):
    """The next `count` monthly renewal dates."""
    dates, day = [], start
    for _ in range(count):
        day = add_months(day, 1)
        dates.append(day)
    return dates
