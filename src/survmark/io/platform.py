"""Turn an array's probes into genes, by the annotation of its GEO platform."""

import pandas as pd

from survmark.cohort.names import bare, listing
from survmark.io.files import PathLike
from survmark.io.sections import find_tables

# In order of preference. Affymetrix's ST arrays write "transcript // symbol // title // ...".
_SYMBOL_HEADERS = ("genesymbol", "symbol", "ilmngene", "geneassignment")


def gene_symbols(annotation: PathLike) -> pd.Series:
    """Read a GPL annotation: a symbol for each probe, with a row each if it names several."""
    found = find_tables(annotation, lambda row: len(row) > 1 and _symbol_header(row) is not None)
    if not found:
        raise ValueError(
            f"{annotation}: no table here has a column of gene symbols. Give the platform's "
            "GPL....annot.gz from GEO, or a table of probes with a column 'Gene symbol'."
        )
    table = found[0].frame
    header = _symbol_header(list(table.columns))
    probes = table["ID"] if "ID" in table else table.iloc[:, 0]
    cells = table[header].set_axis(probes.astype(str).to_numpy()).dropna().astype(str)
    symbols = cells.str.split("///").explode().str.replace(r"^.*?//|//.*$", "", regex=True)
    pairs = symbols.str.strip().rename("gene").rename_axis("probe").reset_index().drop_duplicates()
    return pairs[~pairs["gene"].isin(["", "---"])].set_index("probe")["gene"]


def by_gene(expression: pd.DataFrame, annotation: PathLike) -> pd.DataFrame:
    """Return a row per gene, the mean of its probes, from a table with a row per probe.

    A probe that names several genes counts only for those with no probe of their own. Choosing
    the brightest probe would give another answer in each cohort, so a model could not travel.
    """
    symbols = gene_symbols(annotation)
    own = symbols[symbols.index.isin(expression.index)]
    if own.empty:
        raise ValueError(
            f"{annotation}: its probes ({listing(symbols.index, 2)}) are not the series' "
            f"({listing(expression.index, 2)}). Give the annotation of the series' own platform."
        )
    shared = own.index.duplicated(keep=False)
    own = own[~shared | ~own.isin(own[~shared])]
    return expression.loc[own.index].groupby(own.to_numpy(), sort=False).mean()


def _symbol_header(row: list[str]) -> str | None:
    spelt = {bare(cell): cell for cell in row}
    return next((spelt[name] for name in _SYMBOL_HEADERS if name in spelt), None)
