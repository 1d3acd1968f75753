"""Each flight's samples: where they lie, and which sheets hold what was measured there."""

from dataclasses import dataclass, field, replace
from typing import Any

from uavhsi.errors import InputError, listing
from uavhsi.io.tables import cells
from uavhsi.io.tables.joins import join_lab
from uavhsi.study.survey.belonging import owners
from uavhsi.study.survey.dating import Dating, date_sheet
from uavhsi.study.survey.flights import FoundFlight
from uavhsi.study.survey.folder import Folder, Question
from uavhsi.study.survey.places import MOST_IDS
from uavhsi.study.survey.sheets import Match, Sheet, match
from uavhsi.study.wording import as_keys

_OR_ONLY_MAP = "If this flight has no samples, delete its lines of samples, lab and date."


@dataclass(frozen=True)
class Samples:
    #: The flight's keys that concern them.
    keys: dict[str, Any] = field(default_factory=dict)
    places: Sheet | None = None
    #: The sheets that hold their traits.
    measured: tuple[Sheet, ...] = ()


class GroundData:
    """The sheets of places and of results, and the flights that each may serve."""

    def __init__(
        self,
        folder: Folder,
        sheets: list[Sheet],
        plots: Sheet | None,
        flights: list[FoundFlight],
        measured_once: bool,
    ) -> None:
        self.folder = folder
        self.plots = plots
        self.flights = flights
        self.places = [sheet for sheet in sheets if sheet.dimension in (0, 2)]
        if plots is not None and plots not in self.places:
            self.places.append(plots)
        self.labs = []
        for sheet in (sheet for sheet in sheets if sheet.dimension < 0):
            found = self._best_match(sheet, self.places)
            if found is None and sheet.is_measured:
                folder.pass_over(sheet.path, "its IDs are not those of any points or plots")
            elif found is not None:
                self.labs.append(replace(sheet, id=found.right))
        self.labs = [lab for lab in self.labs if lab.is_measured]
        self.measured_places = [s for s in self.places if s.dimension >= 0 and s.is_measured]
        self.datings: dict[Sheet, Dating] = {
            sheet: date_sheet(folder, sheet, flights) for sheet in self.labs + self.measured_places
        }
        for sheet, dating in self.datings.items():
            if measured_once and not (dating.labels or dating.spare_visits):
                self.datings[sheet] = Dating({flight: flight.name for flight in dating.possible})
            elif not dating.labels:
                folder.pass_over(sheet.path, "nothing says that it was measured for these flights")

    def in_order(self) -> list[FoundFlight]:
        """Flights that are named after stages follow one another as they do in the sheets."""
        if not all(flight.month for flight in self.flights):
            for dating in self.datings.values():
                if len(dating.first_rows) == len(self.flights):
                    return sorted(self.flights, key=dating.first_rows.__getitem__)
        return self.flights

    def samples_of(self, flight: FoundFlight) -> Samples:
        places = [sheet for sheet in self.places if self._may_place(sheet, flight)]
        labs = [lab for lab in self.labs if flight in self.datings[lab].labels]
        points = [s for s in self.measured_places if flight in self.datings[s].labels]
        if len(points) > 1:  # the plots' own attributes count only if there is nothing else
            points = [sheet for sheet in points if sheet is not self.plots]
        if any(self._best_match(lab, places) for lab in labs):
            return self._joined(flight, labs, places)
        if labs:
            names = self._names(labs)
            question = Question(f"Which file says where the samples of {names} lie?")
            return Samples({"samples": question, "lab": _paths(labs)}, None, tuple(labs))
        if len(points) > 1:
            question = Question(f"Which of {self._names(points)} holds this flight's samples?")
            return Samples({"samples": question}, None, tuple(points))
        if points:
            self.folder.take(points[0].path, "samples with their measurements")
            keys = {"samples": points[0].path, "date": self._date(flight, points)}
            return Samples(keys, points[0], tuple(points))
        return self._in_doubt(flight, places)

    def _may_place(self, sheet: Sheet, flight: FoundFlight) -> bool:
        """Places serve every date, unless they lie with one flight's files or carry its date."""
        if sheet is self.plots:
            return True
        if sheet in self.datings and self.datings[sheet].labels:
            return flight in self.datings[sheet].labels
        own = owners(sheet.path.relative_to(self.folder.root), self.flights)
        return flight in own or not (own or sheet.is_measured)

    def _best_match(self, lab: Sheet, places: list[Sheet]) -> Match | None:
        def rank(found: Match) -> tuple[Any, ...]:
            is_plots = found.places is self.plots
            adds_traits = found.places.is_measured and not is_plots
            is_alike = cells.key(found.left) == cells.key(found.right)
            return round(found.share, 1), is_alike, found.count, adds_traits, is_plots

        matches = filter(None, (match(sheet, lab) for sheet in places))
        return max((m for m in matches if m.share > MOST_IDS), key=rank, default=None)

    def _joined(self, flight: FoundFlight, labs: list[Sheet], candidates: list[Sheet]) -> Samples:
        matches = filter(None, (self._best_match(lab, candidates) for lab in labs))
        places = max(matches, key=lambda found: found.count).places
        for lab in labs:
            self.folder.pass_over(lab.path, f"its IDs are not those of {places.path.name}")
        labs = [lab for lab in labs if self._best_match(lab, [places])]
        for lab in labs:
            self.folder.take(lab.path, f"measurements of {listing(lab.traits) or 'the samples'}")
            spare = self.datings[lab].spare_visits
            if spare:
                self.folder.take(lab.path, f"its rows of {listing(spare)} match no flight")
        keys: dict[str, Any] = {}
        measured = labs
        if places is not self.plots:
            self.folder.take(places.path, f"the places of {len(places.table)} samples")
            keys["samples"] = places.path
            if places in self.datings and flight in self.datings[places].labels:
                measured = [*labs, places]
        keys |= {"lab": _paths(labs), "date": self._date(flight, measured)}
        return Samples(keys | self._tried(flight, places, keys), places, tuple(measured))

    def _tried(self, flight: FoundFlight, places: Sheet, keys: dict[str, Any]) -> dict[str, Any]:
        """The join itself tells whether readings are repeated, and whether it can be made."""
        options: dict[str, Any] = {
            "date": keys["date"] or flight.name,
            "other_dates": [other.name for other in self.flights if other is not flight],
        }
        for average in (False, True):
            try:
                join_lab(places.table, keys["lab"], average=average, **options)
            except InputError as error:
                fault = as_keys(str(error), ["[[flight]]"])
            else:
                return {"average_readings": average or None}
        question = Question(f"{fault} Which rows are this flight's?")
        return {"average_readings": True, "date": question}

    def _date(self, flight: FoundFlight, sheets: list[Sheet]) -> list[str] | None:
        labels = list(dict.fromkeys(self.datings[sheet].labels[flight] for sheet in sheets))
        return None if labels == [flight.name] else labels

    def _in_doubt(self, flight: FoundFlight, places: list[Sheet]) -> Samples:
        """A flight is only mapped, unless measurements are left over that may be its own."""
        sheets = [sheet for sheet, dating in self.datings.items() if flight in dating.possible]
        if len(sheets) > 1 or any(dating.labels for dating in self.datings.values()):
            sheets = [sheet for sheet in sheets if sheet is not self.plots]
        if not sheets:
            return Samples()
        labs = [sheet for sheet in sheets if sheet in self.labs]
        found = self._best_match(labs[0], places) if labs else None
        keys: dict[str, Any] = {}
        if found is not None and found.places is not self.plots:
            self.folder.take(found.places.path, f"the places of {len(found.places.table)} samples")
            keys["samples"] = found.places.path
        sheets = labs or sheets[:1]
        key = "lab" if labs else "samples"
        visits = [visit for sheet in sheets for visit in self.datings[sheet].spare_visits]
        if visits:
            keys[key] = _paths(sheets)
            text = f"Which of {listing(dict.fromkeys(visits))} was measured for this flight?"
            keys["date"] = Question(f"{text} {_OR_ONLY_MAP}")
        else:
            text = f"If {self._names(sheets)} was measured for this flight, name it here."
            keys[key] = Question(f"{text} {_OR_ONLY_MAP}")
        for sheet in sheets:
            self.folder.take(sheet.path, "measurements whose flight is in question")
        if any(lab.ids is not None and lab.ids.duplicated().any() for lab in labs):
            keys["average_readings"] = True
        return Samples(keys, found.places if found else None, tuple(sheets))

    def _names(self, sheets: list[Sheet]) -> str:
        return listing(self.folder.name(sheet.path) for sheet in sheets)


def _paths(sheets: list[Sheet]) -> list[Any]:
    return [sheet.path for sheet in sheets]
