import pandas as pd
import pytest

from survmark.io.platform import by_gene, gene_symbols

EXPRESSION = pd.DataFrame({"GSM1": [1.0, 3, 50, 7, 9]}, index=["11", "12", "13", "14", "15"])
ANNOT = (
    "^Annotation\n#Gene symbol = Entrez Gene symbol\n!platform_table_begin\nID\tGene symbol\tGO\n"
    "11\tESR1\t\n12\tESR1\t\n13\tESR1///MIR1\tx\n14\t\tx\n16\tPGR\t\n!platform_table_end\n"
)
ASSIGNED = (
    "ID\tgene_assignment\n11\tNM_1 // ESR1 // a /// NM_2 // ESR1 // b\n12\tNM_1 // ESR1 // a\n"
    "13\tNM_1 // ESR1 // a /// NR_3 // MIR1 // c\n14\t---\n"
)


@pytest.mark.parametrize("text", [ANNOT, ASSIGNED])
def test_a_gene_is_the_mean_of_its_own_probes_or_else_of_shared_ones(tmp_path, text):
    (tmp_path / "GPL1.annot").write_text(text)
    assert by_gene(EXPRESSION, tmp_path / "GPL1.annot")["GSM1"].to_dict() == {"ESR1": 2, "MIR1": 50}


@pytest.mark.parametrize(
    ("text", "message"),
    [("ID\tSymbol\n7_at\tESR1\n", "series' own platform"), ("ID\tGO\n11\tx\n", "gene symbols")],
)
def test_the_wrong_annotation_is_named(tmp_path, text, message):
    (tmp_path / "GPL2.txt").write_text(text)
    with pytest.raises(ValueError, match=f"GPL2.txt.*{message}"):
        by_gene(EXPRESSION, tmp_path / "GPL2.txt")


def test_a_real_annotation(shared_data):
    symbols = gene_symbols(shared_data / "exports" / "geo" / "GPL97.annot.gz")
    counts = symbols.groupby("probe").size()
    assert (len(counts), (counts > 1).sum()) == (2000 - 160, 39)
    assert symbols["200000_s_at"] == "PRPF8"
    assert symbols["200067_x_at"].tolist() == ["SNX3", "NR2E1"]
