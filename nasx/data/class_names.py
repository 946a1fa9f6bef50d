"""Class names, in the forms in which other tools store them."""

# What YOLOv5 and Ultralytics call the one class of a model that was trained with single_cls.
MERGED = ["item"]


def listed_names(stored: object) -> list[str] | None:
    """From a list, or a mapping between numbers and names in either direction. Else None."""
    if isinstance(stored, list | tuple):
        return [str(name) for name in stored]
    if not isinstance(stored, dict):
        return None
    keys, values = list(stored), list(stored.values())
    readings = [(keys, values), (values, keys)]
    if all(isinstance(key, str) and isinstance(value, int) for key, value in stored.items()):
        # Names may be digits too, so the types decide where they can.
        readings.reverse()
    for numbers, names in readings:
        if all(str(number).isdecimal() for number in numbers):
            by_number = dict(zip(map(int, numbers), names, strict=True))
            return [str(by_number[number]) for number in sorted(by_number)]
    return None
