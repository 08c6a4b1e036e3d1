"""The small classes of English words that the matcher's rules name."""

import regex


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


FUNCTION_WORDS = _words(
    """a an the and or but nor not no of in on at to for by with from into onto over under near as than about
    after before between during since until is are was were be am do it its he she we us me my you they them his her
    their who what which that this these those there so if up out off all any some"""
)
TITLES = _words(
    """sir dame dr mr mrs ms professor prof president senator governor general admiral captain colonel judge justice
    king queen emperor empress prince princess pope reverend"""
)
# With one of these in it, a row of capitalised words names a place, a body or a work, and no person.
NOT_IN_A_PERSONS_NAME = FUNCTION_WORDS | _words(
    """north south east west northern southern eastern western central upper lower middle new old great greater
    little big grand high united national international american british european federal royal imperial holy saint
    st san santa los las first second third last red white black blue green yellow golden silver brown world war
    state states city county republic kingdom empire union island islands ocean sea river lake bay gulf mount
    mountain mountains valley coast park street road avenue square bridge tower church cathedral university college
    school academy institute museum company corporation group bank club team league cup bowl party army navy force
    air act treaty court house award awards prize day times news band show games system airport stadium center centre
    jr sr"""
)

CAPITALISED = r"\p{Lu}[\p{L}'’-]*\p{Ll}"
_PERSON = regex.compile(rf"({CAPITALISED}) (?:(?:{CAPITALISED}|\p{{Lu}}\.?|\"{CAPITALISED}\") ){{1,2}}({CAPITALISED})")


def could_name_a_person(name: str) -> bool:
    parts = name.lower().replace(".", " ").split()
    return not any(len(part) > 1 and part in NOT_IN_A_PERSONS_NAME for part in parts)


def without_middle_names(name: str) -> str | None:
    found = _PERSON.fullmatch(name)
    if found and could_name_a_person(name) and found[1].lower() not in TITLES:
        return f"{found[1]} {found[2]}"
    return None
