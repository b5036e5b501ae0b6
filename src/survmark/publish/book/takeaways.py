"""What a reader should take from each study: a sentence for each verdict that a claim may get."""

#: By study, then by chapter and claim: the sentences for "holds", "does not hold" and "unclear".
TAKEAWAYS = {
    "Parisi: can a smaller panel predict as well?": {
        ("nested-cv", "clinical adds"): (
            "Markers are no substitute for the clinical variables, which raise their AUC",
            "The clinical variables add much less to the markers than was published",
            "It is not settled how much the clinical variables add to the markers",
        ),
        ("nested-cv", "markers add"): (
            "The markers raise the AUC of a clinical model",
            "Any gain in AUC from the markers is under half of the published one",
            "It is not settled how much the markers add to a clinical model",
        ),
        ("nested-cv", "combined reduced"): (
            "Dropping variables makes the combined model better",
            "Dropping variables does not bring the published improvement",
            "It is not settled whether dropping variables improves the combined model",
        ),
    },
    "Emerson: can markers be chosen from incomplete data?": {
        ("imputation", "markers add"): (
            "A panel chosen from incomplete data can carry real information to new patients",
            "The chosen panel points the wrong way in new patients",
            "The validation cohorts do not settle whether the chosen panel carries information",
        ),
        ("imputation", "as good as nodes"): (
            "The panel ranks patients about as well as their lymph nodes do, or better",
            "The panel is no substitute for the lymph nodes",
            "It is not settled whether a panel could stand in for the lymph nodes",
        ),
        ("imputation-simulation", "fewer false picks"): (
            "Multiple imputation picks far fewer false markers than a median fill",
            "Multiple imputation saves far fewer false picks than was published",
            "It is not settled how many false picks multiple imputation saves",
        ),
        ("imputation-simulation", "single imputation to blame"): (
            "Filling each gap once causes most of the false picks",
            "Most false picks come from the search, and remain when there are no gaps at all",
            "It is not settled whether the gaps or the search cause the false picks",
        ),
    },
    "Chacolla: does a swarm find a better gene signature?": {
        ("gene-signature", "separates"): (
            "The signature separates new patients at high and low risk",
            "The signature does not separate new patients as it should",
            "It is not settled whether the signature separates new patients",
        ),
        ("gene-signature", "beats ranking"): (
            "Searching for sets of genes predicts better than ranking genes one at a time",
            "Searching for sets of genes predicts worse than ranking genes one at a time",
            "The search has not been shown to beat ranking genes one at a time",
        ),
    },
}
