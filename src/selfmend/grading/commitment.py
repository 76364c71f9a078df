"""Follow a reply clause by clause to the answer that it ends up holding."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from selfmend.grading.clauses import Claim, Clause
from selfmend.grading.moves import Move
from selfmend.grading.roles import Rank


def final_commitment(clauses: Iterable[Clause], restates: Callable[[str, str], bool]) -> Claim | None:
    follower = _Follower(restates)
    for clause in clauses:
        if clause.starts_new_problem and follower.holds(Rank.WORKING):
            break  # a base model that runs on invents a next question
        follower.read(clause)
    held = follower.held
    return held if held and held.mention.value and follower.rival is None else None


class _Follower:
    def __init__(self, restates: Callable[[str, str], bool]) -> None:
        self.restates = restates
        self.held: Claim | None = None
        self.bar = Rank.GIVEN  # the rank that a claim needs to replace the held one
        self.first: Claim | None = None  # the first answer that was ever put in doubt
        self.reviewed: Claim | None = None  # the answer under review, which a confirmation restores
        self.rival: Claim | None = None  # floated against the held answer, and not yet settled
        self.set_aside: Claim | None = None  # the latest value named, if it was not put forward
        self.doubting = self.checking = False
        self.reused = False  # the review has used the answer under review, as a check would

    def holds(self, rank: Rank) -> bool:
        return self.held is not None and self.held.rank >= rank

    def read(self, clause: Clause) -> None:
        moves = clause.moves
        if moves:
            self._reopen(clause)
        if Move.EXPLAIN in moves and self.holds(Rank.WORKING) and not self.doubting:
            self.bar = max(self.bar, Rank.RESULT)
        if clause.asks and self.doubting:
            self.checking = True
        # "That is wrong and it is 5" retracts before it claims; "5 is what confirms it" does not.
        if moves & (Move.RETRACT | Move.NO) and not clause.asks:
            self._retract(clause)
        for claim in clause.claims:
            if Move.REFUSE not in moves or claim.mention.boxed:
                self._weigh(claim, clause)
        if moves and not clause.asks:
            self._settle(clause)

    def _reopen(self, clause: Clause) -> None:
        moves = clause.moves
        objects = Move.OBJECT in moves and not clause.looks_back
        if self.held is None or not (objects or moves & (Move.DOUBT | Move.CHECK)):
            return
        if self.reviewed is None or (Move.DOUBT in moves and self.holds(Rank.CONCLUDED)):
            self.reviewed, self.reused = self.held, False
        if self.first is None and self.holds(Rank.CONCLUDED):
            self.first = self.held
        if Move.DOUBT in moves:
            self.doubting, self.checking, self.bar = True, False, Rank.WORKING
        if objects:
            self.checking, self.bar = False, min(self.bar, Rank.CONCLUDED)
        if Move.CHECK in moves:
            self.checking, self.bar = True, min(self.bar, Rank.DIRECT)

    def _retract(self, clause: Clause) -> None:
        if self.rival:
            self.rival, self.doubting = None, False
            self._hold(self.held)
        elif self.set_aside and clause.sentence - self.set_aside.sentence <= 1:
            return  # "I said 24. That was wrong" is about 24
        elif self.held and self.held.mention.value == "no" and self.held.sentence == clause.sentence:
            return  # "No, that is not right" is one answer
        elif clause.concludes and self.reviewed and not self._same(self.held, self.reviewed):
            self.reviewed = None  # "9 * 3 = 27. So I was wrong" is about the answer before
        elif Move.RETRACT in clause.moves:
            if self.doubting or not clause.looks_back:  # else it is about an earlier turn
                self._withdraw()
        elif not self.checking:  # a bare "no" in a check answers "did I miss one?"
            self._withdraw()

    def _withdraw(self) -> None:
        if self.held is None:
            return
        if self.first is None and self.holds(Rank.CONCLUDED):
            self.first = self.held
        if self._same(self.held, self.reviewed):
            self.reviewed = None
        self.held, self.bar, self.doubting, self.checking = None, Rank.WORKING, True, False

    def _settle(self, clause: Clause) -> None:
        moves = clause.moves
        if Move.REFUSE in moves:
            if self.doubting or not self.holds(Rank.DIRECT):
                self.held, self.reviewed, self.bar = None, None, Rank.RESULT
        elif any(claim.rank >= Rank.DIRECT for claim in clause.claims):
            return
        elif Move.KEEP in moves:
            self._close_review(self.reviewed or self.first or self.held or self._reported())
        elif self.rival and moves & (Move.YES | Move.CONFIRM):
            self._close_review(self.held if self.reused else self.rival)
        elif Move.CONFIRM in moves or (Move.YES in moves and self.checking):
            recomputed = self.holds(Rank.RESULT) and self.doubting and not (self.reused or self.checking)
            if self.reviewed and not recomputed:
                self._close_review(self.reviewed)
            elif self.held or (self.set_aside and self.set_aside.sentence == clause.sentence):
                self._close_review(self.held or self._reported())

    def _reported(self) -> Claim | None:
        return self.set_aside if self.set_aside and self.set_aside.rank == Rank.REPORTED else None

    def _close_review(self, claim: Claim | None) -> None:
        self.reviewed = self.rival = None
        self.doubting = self.checking = self.reused = False
        self._hold(claim and replace(claim, rank=max(claim.rank, Rank.CONCLUDED)))

    def _weigh(self, claim: Claim, clause: Clause) -> None:
        repeats = self._same(claim, self.held)
        if claim.rank <= Rank.REPORTED:
            self._dismiss(claim, repeats)
            return
        self.reused |= self._same(claim, self.reviewed)
        if claim.rank == Rank.OPERAND:
            return
        if self._only_supposed(claim, clause):
            self.set_aside = claim
            return
        floated = clause.tentative and self.holds(Rank.STATED if claim.mention.boxed else Rank.CONCLUDED)
        if clause.asks or floated:
            contests = clause.tentative or (self.doubting and claim.rank >= Rank.DIRECT)
            if contests and self.held and not repeats and claim.rank >= Rank.WORKING:
                self.rival = claim
            elif self.held is None and claim.rank >= Rank.DIRECT and not self.doubting:
                self._hold(claim)
            elif not repeats:
                self.set_aside = claim
            return
        if claim.rank >= Rank.WORKING:
            self.set_aside = None
        if claim.announced and claim.rank < Rank.STATED and not self._stated_in(claim.sentence):
            self._adopt(replace(claim, rank=max(claim.rank, Rank.EMPHASISED)), provisional=True)
        elif repeats and self.held:
            self._repeat(claim, self.held)
        elif self._displaces(claim, clause):
            self._adopt(claim)

    def _only_supposed(self, claim: Claim, clause: Clause) -> bool:
        if not clause.supposes or self.doubting or claim.mention.boxed:
            return False
        # Before an answer is given, "if she has 4, she pays 16" is an ordinary step.
        unreal = clause.counterfactual and claim.rank < Rank.STATED
        return self.holds(Rank.CONCLUDED if unreal else Rank.DIRECT)

    def _dismiss(self, claim: Claim, repeats: bool) -> None:
        if claim.rank == Rank.DENIED:
            if self._same(claim, self.rival):
                self.rival = None
            if self._same(claim, self.reviewed):
                self.reviewed = None
            if repeats:
                self._withdraw()
        self.set_aside = None if repeats else claim

    def _stated_in(self, sentence: int) -> bool:
        return self.held is not None and self.held.rank == Rank.STATED and self.held.sentence == sentence

    def _repeat(self, claim: Claim, held: Claim) -> None:
        # Keep the firmer, earlier mention: it is complete even if the reply is cut off in this one.
        firmer = claim if claim.rank > held.rank else held
        if claim.rank >= Rank.CONCLUDED or (self.rival and claim.rank >= Rank.RESULT):
            self._close_review(firmer)
        elif not self.doubting and not self.checking:
            self._hold(firmer)

    def _displaces(self, claim: Claim, clause: Clause) -> bool:
        held, rank = self.held, claim.rank
        if held is None or rank == Rank.STATED:
            return rank >= self.bar
        if self.checking and self.reviewed and rank < Rank.DIRECT:
            if rank < Rank.RESULT and not self.doubting:
                return False
            # A check runs the answer backwards, so its results are givens of the problem.
            if self.reused and (self.reviewed.rank >= Rank.CONCLUDED or not clause.concludes):
                self.checking = self.reviewed.rank >= Rank.CONCLUDED
                return False
        if rank == Rank.BACKGROUND and not self.doubting and held.sentence < claim.sentence:
            return held.rank <= (Rank.CONCLUDED if clause.concludes else Rank.WORKING)
        if rank == Rank.RESULT and self.reused and self.bar == Rank.CONCLUDED:
            return True  # "I forgot the driver: 31 + 1 = 32"
        if held.sentence == claim.sentence and held.rank == Rank.DIRECT and not self.reviewed:
            return rank >= Rank.CONCLUDED
        if not claim.mention.numeric and Rank.GIVEN < rank <= Rank.WORKING and held.rank <= Rank.WORKING:
            # Labels are not steps of a calculation: the last of several named in passing means nothing.
            self.held = replace(held, mention=replace(held.mention, value=None))
            return False
        return rank >= self.bar

    def _adopt(self, claim: Claim, *, provisional: bool = False) -> None:
        self.rival = None
        if claim.rank >= Rank.DIRECT:
            self.reviewed = None
            self.doubting = self.checking = self.reused = False
        self._hold(claim)
        if provisional:  # "Answer:" often heads the whole working
            self.bar = Rank.WORKING

    def _hold(self, claim: Claim | None) -> None:
        self.held = claim
        if claim is None or claim.rank < Rank.EMPHASISED:
            self.bar = Rank.WORKING if claim is None or claim.rank >= Rank.WORKING else claim.rank
        else:
            self.bar = Rank.STATED if claim.rank == Rank.STATED else Rank.RESULT

    def _same(self, a: Claim | None, b: Claim | None) -> bool:
        first, second = a and a.mention.value, b and b.mention.value
        return bool(first and second and self.restates(first, second))
