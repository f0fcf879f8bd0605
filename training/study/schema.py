"""The shape of a study's TOML file."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from isl_envs import checks

MAX_RUNS = 100_000

Name = Annotated[str, Field(min_length=1, max_length=200)]
Table = dict[str, Any]


class Layer(BaseModel):
    """Settings that are merged in turn: the study's, a problem's, a variant's."""

    model_config = ConfigDict(extra="forbid", strict=True)

    env: Table = {}
    learner: Table = {}
    schedule: Table = {}
    rounds: int | None = Field(default=None, ge=1, le=checks.MAX_INTEGER)
    agent_steps: int | None = Field(default=None, ge=1, le=checks.MAX_INTEGER)
    evaluation: Table = {}
    sweep: Table = {}

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            checks.known_keys("This table", data, cls.model_fields)
        return data


class VariantLayer(Layer):
    problems: list[Name] | None = None


class ProblemLayer(Layer):
    reference: Name | None = None
    variants: dict[Name, Layer] = {}


class StudyFile(Layer):
    title: str = ""
    description: str = ""
    runs: int = Field(default=10, ge=1, le=MAX_RUNS)
    seed: int = Field(default=0, ge=0, le=checks.MAX_INTEGER)
    reference: Name | None = None
    keep_models: int | None = Field(default=None, ge=0)
    problems: dict[Name, ProblemLayer] = {}
    variants: dict[Name, VariantLayer] = {}


def validated(data: Table) -> StudyFile:
    try:
        return StudyFile.model_validate(data)
    except ValidationError as error:
        raise ValueError(" ".join(map(_explain, error.errors()[:5]))) from None


def _explain(error: Any) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "value_error":
        return str(error["ctx"]["error"]).replace("This table", place or "The study")
    expected = error["msg"].replace("Input should", "must").replace("a valid ", "of type ")
    if error["type"] in ("dict_type", "model_type"):
        expected = "must be a table"
    return f"{place} {expected}, not {error['input']!r:.60}."
