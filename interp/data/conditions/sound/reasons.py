"""Why an example cannot be edited soundly. Each is stored in the `skipped` table."""

NO_SUBSTITUTE = "no substitute of the answer's kind was found"
IN_THE_QUESTION = "the question gives the answer away"
BY_CHANCE = "the passages name the answer only by chance"
WOULD_SURVIVE = "another form of the answer would remain"
OTHER_SENSE = "the answer's words also mean something else"
WOULD_CONTRADICT = "the passages would contradict themselves"
MIXED_ANSWERS = "the accepted answers are different sorts of thing"
TOO_MANY = "the passages name the answer too often to check"

# No other substitute would help with these.
OF_THE_PASSAGES = {
    IN_THE_QUESTION,
    BY_CHANCE,
    WOULD_SURVIVE,
    OTHER_SENSE,
    WOULD_CONTRADICT,
    MIXED_ANSWERS,
    TOO_MANY,
}
