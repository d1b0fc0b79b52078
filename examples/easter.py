"""Prints the date of Easter in a year of the Gregorian calendar: sandq run examples/easter.py 2035"""

import sys
from datetime import date, timedelta


def easter(year: int) -> date:
    """The first Sunday after the church's full moon of spring, found from the year's epact."""
    golden_number = year % 19 + 1
    century = year // 100 + 1
    dropped_leap_days = 3 * century // 4 - 12
    moon_correction = (8 * century + 5) // 25 - 5
    epact = (11 * golden_number + 20 + moon_correction - dropped_leap_days) % 30
    if epact == 24 or (epact == 25 and golden_number > 11):
        epact += 1
    full_moon = date(year, 3, 21) + timedelta(days=(23 - epact) % 30)
    return full_moon + timedelta(days=7 - full_moon.isoweekday() % 7)


if __name__ == "__main__":
    day = easter(int(sys.argv[1]) if len(sys.argv) > 1 else date.today().year)
    print(f"Easter {day.year} is on {day:%B} {day.day}")
