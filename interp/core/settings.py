"""`Settings`: the base of each job's settings, and of the groups of options that those are composed of."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from interp.core.errors import InterpError, unknown_name
from interp.core.extensions import Extension
from interp.core.options import Option, flag

# By the type of pydantic's error.
_DEMANDS = {
    "bool_type": "must be True or False, not {input!r}",
    "int_type": "must be a whole number, not {input!r}",
    "float_type": "must be a number, not {input!r}",
    "greater_than_equal": "must be at least {ge:g}, not {input}",
    "greater_than": "must be above {gt:g}, not {input}",
    "less_than_equal": "must be at most {le:g}, not {input}",
    "too_short": "needs at least one name",
    "value_error": "{error}",
}


class Settings(BaseModel):
    """Each field that has an `Option` is a flag and a keyword.

    A built-in condition, method or decoder stands here as its name, and a user's as its value.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check values as a user gives them. None stands for an option's default."""
        options = cls.options()
        try:
            return cls(**{name: value for name, value in given.items() if value is not None or name not in options})
        except ValidationError as error:
            raise _as_one_message(error.errors()[0], options) from None

    @classmethod
    def of_a_call(cls, given: Mapping[str, Any], own_arguments: Mapping[str, Any]) -> Self:
        """The same for the flags of a command or the keywords of a function, which may imply further values."""
        given = {name: value for name, value in given.items() if value is not None or name not in cls.options()}
        return cls.of(cls.implied_by({**own_arguments, **given}) | given)

    @classmethod
    def implied_by(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that follow from what else is given. What was fitted, for one, runs on its own model."""
        return {}

    @classmethod
    def options(cls) -> dict[str, Option]:
        """By name, and group by group in the order of the class's bases."""
        return _options_of(cls)

    def is_given(self, name: str) -> bool:
        """Whether that option has another value than its default."""
        return getattr(self, name) != self.options()[name].default

    def replaced(self, **values: Any) -> Self:
        """A copy with these values, which are in the form that the fields hold."""
        assert values.keys() <= type(self).model_fields.keys(), values
        return self.model_copy(update=values)

    def as_json(self) -> dict[str, Any]:
        """As a manifest holds them. Of a user's value that is the name, and never where it was loaded from."""
        return {name: as_json(getattr(self, name)) for name in self.options()}


def as_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [as_json(item) for item in value]
    return value.name if isinstance(value, Extension) else value


@cache
def _options_of(settings: type[Settings]) -> dict[str, Option]:
    inherited: dict[str, Option] = {}
    for base in settings.__bases__:
        inherited |= _options_of(base) if issubclass(base, Settings) else {}
    options = dict(inherited)
    for name, field in settings.model_fields.items():
        types = list(_types_in(field.annotation))
        for declared in (item for item in field.metadata if isinstance(item, Option)):
            options[name] = replace(
                declared,
                kind=next((kind for kind in (tuple, bool, int, float) if kind in types), str),
                choices=tuple(choice for choice in types if isinstance(choice, str)),
                default=field.default,
                usual=inherited[name].usual if name in inherited else field.default,
            )
    groups = list(dict.fromkeys(option.group for option in options.values()))
    return dict(sorted(options.items(), key=lambda item: (groups.index(item[1].group), item[1].place)))


def _types_in(annotation: Any) -> Iterator[Any]:
    """Every type that an annotation is made of, and the values of any `Literal` in it."""
    origin = get_origin(annotation)
    yield origin or annotation
    for argument in get_args(annotation):
        yield from [argument] if origin is Literal else _types_in(argument)


def _as_one_message(error: Any, options: Mapping[str, Option]) -> InterpError:
    name = error["loc"][0]
    if name not in options:
        return unknown_name("setting", name, options)
    if options[name].choices and error["type"] == "literal_error":
        return unknown_name(flag(name), str(error["input"]), options[name].choices)
    demand = _DEMANDS.get(error["type"], "cannot be {input!r}")
    return InterpError(f"{flag(name)} {demand.format(input=error['input'], **error.get('ctx', {}))}.")
