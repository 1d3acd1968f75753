"""Means of genotypes or treatments from a plot table, and heritability as a check of the flight."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.errors import InputError, listing
from uavhsi.field.blocks import BlockFit, fit_blocks
from uavhsi.findings import notice
from uavhsi.io.tables import cells
from uavhsi.io.tables.reading import Table, read_table, table_name

#: For each part in a trial's design, the names that its column may have, the likeliest first.
_GENOTYPE = (
    "genotype|geno|genotyp|génotype|genotipo|基因型",
    "variety|cultivar|sorte|variété|variedad|品种",
    "accession|germplasm|hybrid|clone|designation|line",
    "entry",
)
_TREATMENTS = (
    "treatment|trt|treat|traitement|behandlung|variante|tratamiento|处理",
    "n(?:itrogen)?(?:rate|level|treatment)(?:kgn?ha)?|fertili[sz]er",
    "irrigation|waterregime",
    "rootstock",
)
_REPLICATE = (
    "rep|replicate|replication|wdh|wiederholung|répétition|repetición|重复",
    "block|bloc|bloque|区组",
)
#: Below this, genotypes differ less than the noise of their means.
_LOW_HERITABILITY = 0.5

_KEYS = ["date", "trait"]
_MEANS = [*_KEYS, "unit", "factor", "level", "n", "mean", "se", "adjusted_mean", "adjusted_se"]
_HERITABILITY = [*_KEYS, "factor", "levels", "replicates"]
_HERITABILITY += ["genetic_variance", "residual_variance", "heritability"]


@dataclass(frozen=True, eq=False)
class TrialSummary:
    """What a trial's plots say of its genotypes or treatments.

    Attributes
    ----------
    means : pandas.DataFrame
        A row for each ``date``, ``trait``, ``factor`` and ``level``, with the number of plots
        ``n``, their ``mean`` and its standard error ``se``. ``adjusted_mean`` is the least-squares
        mean, which allows for replicates that a level lacks, and ``adjusted_se`` pools the error.
    heritability : pandas.DataFrame
        A row for each ``date`` and ``trait``, for the first factor: its number of ``levels`` and
        of ``replicates``, the ``genetic_variance`` and ``residual_variance``, and the broad-sense
        ``heritability`` of a level's mean.
    """

    means: pd.DataFrame
    heritability: pd.DataFrame

    @property
    def curves(self) -> pd.DataFrame:
        """Each level's means over the season, with a column for each date."""
        names = ["trait", "unit", "factor", "level"]
        wide = self.means.pivot(index=names, columns="date", values="mean")
        in_order = pd.MultiIndex.from_frame(self.means[names].drop_duplicates())
        wide = wide.reindex(in_order, columns=self.means["date"].unique())
        return wide.rename_axis(columns=None).reset_index()


def summarise_trial(
    table: Table,
    *,
    by: str | Sequence[str] | None = None,
    replicate: str | None = None,
    value: str = "value",
) -> TrialSummary:
    """Summarise a plot table by genotype or treatment, for each date and trait.

    Heritability is ``Vg / (Vg + Ve / r)``, from an analysis of variance with replicates and any
    other factors as fixed blocks. It is near 1 if the flight ranks genotypes alike in every
    replicate. No spatial trend is fitted.

    Parameters
    ----------
    table : table or path
        A plot table, with a row for each plot, ``date`` and ``trait``.
    by : str or list of str, optional
        The columns of genotypes or treatments. By default they are found by name. Two or more
        are summarised one by one and in combination.
    replicate : str, optional
        The column of replicates or blocks, or ``"none"``. By default it is found by name.
    value : str
        The column to summarise, such as ``measured``. Empty cells are left out.

    Returns
    -------
    TrialSummary
        Its tables are ``means``, ``heritability`` and ``curves``.

    Examples
    --------
    >>> import pandas as pd
    >>> plots = pd.DataFrame({"genotype": list("ABCABC"), "rep": [1, 1, 1, 2, 2, 2]})
    >>> summary = uavhsi.summarise_trial(plots.assign(value=[40, 44, 47, 42, 45, 51]))
    >>> summary.means["mean"].tolist()
    [41.0, 44.5, 49.0]
    >>> round(float(summary.heritability["heritability"][0]), 2)
    0.96
    """
    name = table_name(table)
    plots = pd.DataFrame(read_table(table)).reset_index(drop=True)
    factors, replicate = _design(plots, by, replicate, name)
    rows = _measurements(plots, cells.find_column(plots, value, name), name)
    levels = pd.DataFrame({factor: _as_first_typed(plots[factor]) for factor in factors})
    blocks = pd.DataFrame(index=plots.index)
    if replicate is not None:
        blocks[replicate] = cells.labels(plots[replicate]).fillna("")
    usable = rows["value"].notna() & levels.notna().all(axis=1)
    if not usable.any():
        raise InputError(f"{name} has no row with both a value and {listing(factors)}.")
    if len(factors) > 1:
        levels[" × ".join(factors)] = levels[usable].agg(" × ".join, axis=1)

    means = []
    heritability = []
    for (date, trait), group in rows.loc[usable].groupby(_KEYS, sort=False):
        keys = {"date": date, "trait": trait}
        for factor in levels.columns:
            # Treatments shift a genotype's plots just as replicates do.
            others = factors[1:] if factor == factors[0] else []
            shifts = blocks.loc[group.index].join(levels[others])
            fit = fit_blocks(group["value"], levels.loc[group.index, factor], shifts)
            means.append(fit.means.assign(**keys, unit=group["unit"].iloc[0], factor=factor))
            if factor == factors[0]:
                heritability.append({**keys, "factor": factor, **_heritability(fit)})
    summary = TrialSummary(
        pd.concat(means, ignore_index=True)[_MEANS], pd.DataFrame(heritability)[_HERITABILITY]
    )
    if factors[0] == _named(plots, _GENOTYPE):
        _report_low(summary.heritability)
    return summary


def design_columns(table: pd.DataFrame) -> tuple[list[str], str | None]:
    """The columns that are named like genotypes or treatments, and the one like replicates."""
    found = [_named(table, _GENOTYPE), *(_named(table, [words]) for words in _TREATMENTS)]
    return [name for name in found if name is not None], _named(table, _REPLICATE)


def _named(table: pd.DataFrame, choices: Sequence[str]) -> str | None:
    for words in choices:
        pattern = re.compile(f"(?:{words})s?(?:name|id|no|nr|number|code)?")
        for name in table.columns:
            if pattern.fullmatch(cells.key(name)) and cells.labels(table[name]).nunique() > 1:
                return name
    return None


def _design(
    plots: pd.DataFrame, by: str | Sequence[str] | None, replicate: str | None, name: str
) -> tuple[list[str], str | None]:
    factors, blocks = design_columns(plots)
    if by is not None:
        wanted = by.split(",") if isinstance(by, str) and by not in plots.columns else by
        wanted = [wanted] if isinstance(wanted, str) else wanted
        factors = list(dict.fromkeys(cells.find_column(plots, w.strip(), name) for w in wanted))
    if not factors:
        raise InputError(
            f"{name} has no column of genotypes or treatments among {listing(plots.columns)}. "
            "Name it with `by=`."
        )
    if replicate is not None:
        blocks = None if replicate.lower() == "none" else cells.find_column(plots, replicate, name)
    return factors, None if blocks in factors else blocks


def _measurements(plots: pd.DataFrame, column: str, name: str) -> pd.DataFrame:
    """The date, trait, unit and value of each row, with dates in order where that can be told."""
    rows = pd.DataFrame({"date": "", "trait": column, "unit": ""}, index=plots.index)
    for own in plots.columns:
        if cells.key(own) in rows.columns:
            rows[cells.key(own)] = _as_first_typed(plots[own]).fillna("").astype(str)
    rows["value"] = cells.numbers(plots, column, name)
    days = days_of(rows["date"])
    return rows if days is None else rows.iloc[days.argsort(kind="stable")]


def days_of(dates: pd.Series) -> pd.Series | None:
    """The dates as points in time, or None if they are names of stages."""
    if dates.str.fullmatch(r"\d{1,3}").all():  # days after sowing
        return dates.astype(int)
    days = pd.to_datetime(dates, format="ISO8601", errors="coerce", utc=True)
    return days.dt.tz_localize(None) if days.notna().all() else None


def _as_first_typed(column: pd.Series) -> pd.Series:
    """``g7`` and ``G7 `` are one genotype."""
    typed = column.convert_dtypes().astype("string").str.replace(r"[\s\xa0]+", " ", regex=True)
    return typed.str.strip().groupby(cells.labels(typed.str.normalize("NFKC"))).transform("first")


def _heritability(fit: BlockFit) -> dict[str, Any]:
    total = fit.genetic_variance + fit.residual_variance / fit.replicates
    return {
        "levels": len(fit.means),
        "replicates": fit.replicates,
        "genetic_variance": fit.genetic_variance,
        "residual_variance": fit.residual_variance,
        "heritability": fit.genetic_variance / total if total > 0 else np.nan,
    }


def _report_low(heritability: pd.DataFrame) -> None:
    for row in heritability[heritability["heritability"] < _LOW_HERITABILITY].itertuples():
        subject = f"{row.trait} on {row.date}" if row.date else row.trait
        notice(
            "low_heritability",
            f"The heritability of {subject} is {row.heritability:.2f}, so replicates rank the "
            "genotypes differently. Either they differ little, or the flight, the model or the "
            "order of the plots is at fault.",
            severity="caution",
            subject=subject,
            heritability=row.heritability,
        )
