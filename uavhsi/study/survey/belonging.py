"""Which flight a file belongs to, judging by its name and its folder."""

from pathlib import Path

from uavhsi.io.tables.dates import as_day, month_in
from uavhsi.io.tables.visits import MOST_DAYS_OFF
from uavhsi.study.survey.flights import FoundFlight
from uavhsi.study.survey.folder import letters, words

Flights = list[FoundFlight]


def owners(place: Path, flights: Flights) -> Flights:
    """The flights that a file may be of. There are none if its path names another date.

    `place` counts from the surveyed folder. The nearer a name is to the file, the more it says.
    """
    for part in reversed(place.parts):
        named = _named_by(part, flights)
        if named is not None:
            return _nearest(place, named)
    return _nearest(place, flights)


def _named_by(text: str, flights: Flights) -> Flights | None:
    """The flights that a name points to, or None if it says nothing of them."""
    day = as_day(text)
    if day:
        days_off = {flight: abs((flight.day - day).days) for flight in flights if flight.day}
        if days_off:
            least = min(MOST_DAYS_OFF, *days_off.values())
            return [flight for flight, off in days_off.items() if off == least]
    if len(flights) > 1:
        mentioned = [flight for flight in flights if _mentions(text, flight.label)]
        if mentioned:  # of 'fruit' and 'fruit set', the longer
            return [max(mentioned, key=lambda flight: len(flight.label))]
    month = day.month if day else month_in(text)
    if month and any(flight.month for flight in flights):
        return [flight for flight in flights if flight.month == month]
    is_numbered = letters(text) != words(text)
    alike = [flight for flight in flights if letters(flight.label) == letters(text)]
    if is_numbered and letters(text) and alike:  # 'visit 3' is not the folder of 'visit 2'
        return [flight for flight in alike if words(flight.label) == words(text)]
    return None


def _mentions(text: str, label: str) -> bool:
    return f" {' '.join(words(label))} " in f" {' '.join(words(text))} "


def _nearest(place: Path, flights: Flights) -> Flights:
    """The flights in the closest folder around the file that has any."""
    for folder in place.parents:
        within = [flight for flight in flights if flight.cubes[0].place.is_relative_to(folder)]
        if within:
            return within
    return []
