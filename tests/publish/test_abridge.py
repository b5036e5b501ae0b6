from survmark.publish.book.abridge import abridged

CELLS = [
    "from survmark import fit_cox",
    """model = fit_cox(patients)  # the step
risk = model.predict(frame)
unit = f" {time_unit}"
top = max(risk)
page.table(
    "coef",
    model.table(),
    caption="Long words.",
)""",
    """if top > 1:
    page.warn(f"{top}{unit}, {risk}")
else:
    page.say(f"{model}")""",
    "if top:\n    print(top)\n    page.say(\n        unit\n    )",
]


def test_the_analysis_stays_and_the_narration_goes():
    assert abridged(CELLS) == [
        "from survmark import fit_cox",
        "model = fit_cox(patients)  # the step\n"
        "risk = model.predict(frame)\n"
        "top = max(risk)\n"
        'page.table("coef", model.table(), ...)',
        "",
        "if top:\n    print(top)\n    page.say(...)",
    ]


def test_a_fit_that_only_a_sentence_uses_is_still_shown():
    cells = ["from survmark import fit_cox", 'model = fit_cox(x)\npage.say(f"{model}")']
    assert abridged(cells)[1] == "model = fit_cox(x)"
