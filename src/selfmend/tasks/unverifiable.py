"""Conversions on facts that no model can know, to teach a check to let them stand."""

import random
from dataclasses import replace

from selfmend.tasks.conversions import conversion
from selfmend.tasks.problem import Problem
from selfmend.tasks.units import FAMILIAR_FACTS, UNFAMILIAR_FACTS, Fact, plural

# No word here is a unit of the unfamiliar split.
_WHOLES = """barrel bale crate cord chain rod league acre hectare keg cask carton pallet bundle skein bolt
reel sack hogshead firkin span cubit hand talent shekel guinea crown dinar season epoch semester shift knot
carat troop platoon deck quire gross score kilobar megajoule hectogram dekaliter microsecond nanometer
gigabyte radian"""
_PARTS = """link gill dram grain scruple spool tile brick card coin token shilling farthing pace palm digit
board parcel packet bottle jar slice beat bar note pixel dot line point erg calorie newton pascal microgram
millivolt nanosecond micron kilobyte arcsecond"""
_FACTORS = (*range(2, 21), 24, 25, 32, 36, 40, 48, 50, 64, 72, 100, 120, 128, 200, 250, 640, 1000, 1024, 1760)


def unverifiable_conversion(rng: random.Random) -> Problem:
    """Its fact is invented, so the step that states it must stay out of the loss.

    One of its units may be familiar: knowing a word is not knowing a fact about it.
    """
    known = {(fact.unit, fact.part) for fact in (*FAMILIAR_FACTS, *UNFAMILIAR_FACTS)}
    while True:
        familiar = rng.choice(FAMILIAR_FACTS)
        whole, part = rng.choice(_WHOLES.split()), rng.choice(_PARTS.split())
        unit, part = rng.choice([(whole, part), (whole, familiar.part), (familiar.unit, part)])
        if (unit, part) not in known:
            break
    problem = conversion((Fact(unit, rng.choice(_FACTORS), part),), rng.randint(2, 10), rng)
    fact, *rest = problem.steps
    assert fact.claim is not None
    claim = replace(fact.claim, evidence=f"1 {unit} has unknown {plural(part)}")
    return replace(problem, steps=(replace(fact, claim=claim), *rest))
