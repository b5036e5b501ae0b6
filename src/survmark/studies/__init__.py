"""Tables, simulations and figures that serve one study."""

from survmark.lazy import exported

__all__, __getattr__, __dir__ = exported(
    __name__, {"studies.common": ["group_risks", "ratio_cells"]}
)
