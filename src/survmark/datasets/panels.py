"""The markers that each study measured, by the gene symbols of the bundled series."""

#: Parisi's 14 Oncotype DX proteins. The last three are ER, PR and HER2.
PARISI_MARKERS = (
    *("AURKA", "BAG1", "BCL2", "BIRC5", "CCNB1", "CD68", "GRB7", "GSTM1", "MKI67", "MMP11"),
    *("MYBL2", "ESR1", "PGR", "ERBB2"),
)

#: Emerson's 42, in the order of Table 1. HER2 is ERBB2, HSP27 is HSPB1 and RNF110 is PCGF2;
#: reading PCNT1 as NUP85 and PFK as PFKP is an assumption.
EMERSON_MARKERS = (
    *("ACADSB", "AGR2", "BCL2", "BNIP3", "CA12", "CAV1", "CD24", "CDH3", "COX6C", "CTSD", "EEF1D"),
    *("ESR1", "GATA3", "GGH", "GLUL", "GRB7", "GSTP1", "ERBB2", "HSPB1", "IGFBP2", "IGFBP4"),
    *("IGFBP5", "IRAK1", "JUP", "KRT7", "KRT8", "KRT18", "KRT19", "MUC1", "MYC", "NAT1", "NUP85"),
    *("PFKP", "PCGF2", "SERPINA3", "SLC7A5", "SLC9A3R1", "TFF1", "TFF3", "THBS1", "TIMP3", "XBP1"),
)

#: Chacolla's ten genes. Reading "CFTR/MRP" as ABCC5 is an assumption; ABCC1 is as possible.
CHACOLLA_GENES = (
    *("RACGAP1", "RRM2", "PPFIA1", "C12orf35", "SF3B3", "AP2B1", "GPR56", "VPS41", "ABCC5"),
    "CCNA2",
)
