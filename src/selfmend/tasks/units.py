"""Unit facts for the conversions task. Customary measures are those of the United States."""

from typing import NamedTuple


class Fact(NamedTuple):
    unit: str
    factor: int
    part: str


_IRREGULAR = {
    "century": "centuries",
    "foot": "feet",
    "inch": "inches",
    "millennium": "millennia",
}


def plural(unit: str) -> str:
    kind, space, noun = unit.rpartition(" ")
    return kind + space + _IRREGULAR.get(noun, f"{noun}s")


FAMILIAR_FACTS = (
    Fact("second", 1000, "millisecond"),
    Fact("minute", 60, "second"),
    Fact("hour", 60, "minute"),
    Fact("day", 24, "hour"),
    Fact("week", 7, "day"),
    Fact("year", 12, "month"),
    Fact("decade", 10, "year"),
    Fact("century", 10, "decade"),
    Fact("millennium", 1000, "year"),
    Fact("foot", 12, "inch"),
    Fact("yard", 3, "foot"),
    Fact("fathom", 6, "foot"),
    Fact("mile", 8, "furlong"),
    Fact("kilometer", 1000, "meter"),
    Fact("meter", 100, "centimeter"),
    Fact("centimeter", 10, "millimeter"),
    Fact("pound", 16, "ounce"),
    Fact("ton", 2000, "pound"),
    Fact("kilogram", 1000, "gram"),
    Fact("gram", 1000, "milligram"),
    Fact("gallon", 4, "quart"),
    Fact("quart", 2, "pint"),
    Fact("pint", 2, "cup"),
    Fact("cup", 16, "tablespoon"),
    Fact("tablespoon", 3, "teaspoon"),
    Fact("liter", 1000, "milliliter"),
    Fact("bushel", 4, "peck"),
    Fact("dollar", 100, "cent"),
    Fact("quarter", 25, "cent"),
    Fact("dime", 10, "cent"),
    Fact("euro", 100, "cent"),
    Fact("nickel", 5, "cent"),
    Fact("dozen", 12, "item"),
    Fact("pair", 2, "item"),
    Fact("ream", 500, "sheet"),
    Fact("byte", 8, "bit"),
    Fact("kilowatt", 1000, "watt"),
    Fact("megawatt", 1000, "kilowatt"),
    Fact("kilovolt", 1000, "volt"),
    Fact("full turn", 360, "degree"),
    Fact("degree", 60, "arcminute"),
)

# None of these follows from the familiar facts.
UNFAMILIAR_FACTS = (
    Fact("fortnight", 14, "day"),
    Fact("stone", 14, "pound"),
    Fact("kilojoule", 1000, "joule"),
    Fact("liter", 100, "centiliter"),
    Fact("meter", 10, "decimeter"),
    Fact("tonne", 1000, "kilogram"),
    Fact("mile", 5280, "foot"),
    Fact("square yard", 9, "square foot"),
    Fact("square foot", 144, "square inch"),
    Fact("right angle", 90, "degree"),
    Fact("octave", 12, "semitone"),
    Fact("leap year", 366, "day"),
)
