"""A dict that cannot be changed. pandas makes columns of a dict, but of no other Mapping."""

from typing import Any, NoReturn, TypeVar

Value = TypeVar("Value")


class FrozenDict(dict[str, Value]):
    def _refuse(self, *args: object, **options: object) -> NoReturn:
        raise TypeError(f"A {type(self).__name__} cannot be changed. Copy it with dict().")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).__new__, (type(self),), (dict(self), vars(self))

    def __setstate__(self, state: tuple[dict[str, Value], dict[str, Any]]) -> None:
        dict.update(self, state[0])
        vars(self).update(state[1])
