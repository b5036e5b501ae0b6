"""The field types that the parts of ``model.json`` are made of."""

from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat


class Part(BaseModel):
    """A frozen part of a model. An unknown field is an error, as it could change a prediction."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    #: Lists that must each have one entry for each of the first.
    aligned: ClassVar[tuple[str, ...]] = ()

    def model_post_init(self, context: Any) -> None:
        for field in self.aligned[1:]:
            require_one_each(getattr(self, self.aligned[0]), **{field: getattr(self, field)})


def _listed(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values


NameList = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Numbers = Annotated[tuple[FiniteFloat, ...], BeforeValidator(_listed)]
Scales = Annotated[tuple[Annotated[FiniteFloat, Field(gt=0)], ...], BeforeValidator(_listed)]
Matrix = Annotated[tuple[Numbers, ...], BeforeValidator(_listed)]
Levels = dict[str, tuple[str, ...]]


def require_one_each(names: tuple[Any, ...], **lists: tuple[Any, ...]) -> None:
    """Check that each list has one entry for each name."""
    for field, values in lists.items():
        if len(values) != len(names):
            raise ValueError(f"{field} has {len(values)} entries where {len(names)} are needed")
