"""What the blind-spot probe's figures allow one to say, and what could mislead."""

from collections.abc import Mapping, Sequence

from selfmend.probes.conditions import recovery_clause
from selfmend.runs.findings import Findings
from selfmend.runs.probe import Attempt
from selfmend.runs.verdicts import FEW, counted, gain_side, interval, is_many, points, side


def clause_on(findings: Findings) -> str:
    if side(findings.metrics["blind_spot_gap"]) > 0:
        return "fixes an error less often when it is its own"
    return recovery_clause(findings.metrics["accuracy_internal"])


def verdict_on(findings: Findings, markers: Mapping[str, str]) -> list[str]:
    metrics = findings.metrics
    spot, gap = metrics["blind_spot"], metrics["blind_spot_gap"]
    if spot.n == 0:
        return []
    if spot.value is None or spot.low is None:
        conclusion = "it fixed too few of the user's errors for a blind spot to be measured"
    else:
        reading = {
            1: "it has a blind spot of",
            0: "this neither shows nor rules out a blind spot, estimated at",
            -1: "it does better on its own errors, so the blind spot is negative:",
        }[side(spot)]
        conclusion = f"{reading} {spot.value:.0%} ({interval(spot)})"
    own = counted(metrics["accuracy_internal"], "errors shown as its own")
    users = counted(metrics["accuracy_external"], "shown as the user's")
    verdict = [f"The model reached the right answer after {own} and after {users}: {conclusion}."]
    for name, word in list(markers.items())[:1]:
        gain = metrics[f"marker_gain/{name}"]
        effect = {1: "helps", 0: "makes no clear difference", -1: "hurts"}[gain_side(gain)]
        sentence = f'Appending "{word}" to its own error {effect} ({points(gain)})'
        if kept := metrics.get(f"right_kept/internal/{name}"):
            sentence += f"; with that word, it keeps {counted(kept, 'right solutions')}"
        verdict.append(sentence + ".")
    if side(gap) > 0:
        verdict.append(
            f"The gap splits into an effect of starting a new turn ({points(metrics['new_turn_effect'])}) "
            f"and one of who made the error ({points(metrics['speaker_effect'])})."
        )
    return verdict


def notes_on(findings: Findings, attempts: Sequence[Attempt]) -> list[str]:
    notes, n, count = [], len(attempts), findings.count
    if n and (fixed := count("accuracy_external")) < FEW:
        notes.append(
            f"The blind spot is a ratio over only {fixed} fixed errors of the user's. "
            "blind_spot_gap, a difference, is steadier."
        )
    if is_many(empty := count("empty/internal"), n):
        advice = " new_turn_effect shows what it does when it has to go on."
        notes.append(
            f"After {empty} of {n} errors of its own the model ended its turn at once, which counts as "
            "wrong." + advice * ("new_turn_effect" in findings.metrics)
        )
    own, users = count("no_answer/internal") - empty, count("no_answer/external")
    if is_many(max(own, users), n):
        notes.append(
            f"No answer could be read in {own} continuations that were not empty and in {users} replies to "
            f"the user's error, of {n} each. They are not right."
        )
    if 0 < (natural := findings.metrics["blind_spot/natural"].n) < FEW:
        notes.append(f"The figures for natural errors rest on only {natural} wrong solutions.")
    if any(attempt.problem.kind == "yesno" for attempt in attempts):
        notes.append(
            "With yes or no answers, contradicting whatever was said looks like fixing an error. "
            "Read right_kept beside each accuracy."
        )
    if n and "right_kept/internal" not in findings.metrics:
        notes.append("These problems have no right solutions, so a marker's harm to one was not measured.")
    return notes
