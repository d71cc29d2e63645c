"""What a bisect is doing and what it found, in the same words for the app and the command."""

from turnback.engine.trials.bisect_result import Bisection, Trial
from turnback.engine.trials.bisect_sightings import Point
from turnback.engine.trials.check import NOT_FOUND
from turnback.storage.strings import count, one_line, some
from turnback.tui.wording import sentence

MARKS = {"pass": "✓", "fail": "✗", "skip": "?", "abort": "!"}
_PROGRESS_WIDTH = 62  # so that the key which cancels still fits in 80 columns


def progress(result: Bisection, doing: str) -> str:
    """Say how far a running bisect has got, such as "Check 2 of ~5: turn 3"."""
    if not result.checking:
        return "Bisecting"
    moment, _turns = result.checking
    done = len(result.trials)
    what = ", ".join(filter(None, (moment, doing)))
    return one_line(f"Check {done + 1} of ~{done + result.checks_left}: {what}", _PROGRESS_WIDTH)


def trial_line(trial: Trial) -> str:
    """Write one finished check of a bisect as a line: its verdict, moment, status and time."""
    checked = trial.checked
    status = "out of time" if checked.timed_out else f"exit {checked.exit_code}"
    return f"{MARKS[trial.verdict]} {trial.name}  ({status}, {checked.seconds:.1f} s)"


def headline(result: Bisection) -> str:
    """Say in one sentence what a bisect found, or why it found nothing."""
    evidence, good, bad = result.evidence, result.last_pass, result.first_fail
    if result.ending == "unrecorded":
        return "No moment could be tested: these turns have no snapshots."
    if evidence is None:
        return "No moment could be tested: the command exited with 125 at every one."
    if result.ending == "aborted":
        return f"The bisect stopped, since {_why_no_verdict(evidence)} at {evidence.name}."
    if result.ending == "never_passes":
        return "The check passes at no recorded moment that was tried."
    if good is None:
        return f"The check already fails at {evidence.name}."
    if bad is None:
        return "Today's files pass." if good.at == "today" else f"The check passes at {good.name}."
    if result.ending == "range":
        return f"It broke somewhere between {good.name} and {bad.name}."
    return _who_broke_it(result, good, bad)


def _who_broke_it(result: Bisection, good: Point, bad: Point) -> str:
    """Say who made the change between the last moment that passed and the first that failed.

    A change that no record explains is called the person's, unless an agent could have made it
    unseen.
    """
    if result.by in ("agent", "operation"):
        return f"{sentence(bad.name)} broke it."
    if result.by == "unsure":
        return f"{sentence(bad.name)} broke it, or something that was saved while it ran."
    if result.by == "git":
        return f"It broke with what git brought in at {bad.name}."
    who = "It broke" if result.has_blind_spots else "You broke it"
    if bad.turn is None:
        return f"{who} after {good.name}."
    if bad.at == "start":
        return f"{who} after {good.name}, and before {bad.turn.name}."
    return f"{who} during {bad.turn.name}, outside the agent's tool calls."


def explanation(result: Bisection) -> list[str]:
    """List the lines under a bisect's headline: more on the culprit, or why there is none."""
    if result.culprit:
        return _about_culprit(result, result.culprit)
    evidence = result.evidence
    if result.ending == "unrecorded":
        return ["`turnback hooks install` records future turns."]
    if result.ending == "range":
        return ["The moments between were skipped, so it cannot be narrowed further."]
    if result.ending == "end_passes":
        return [_about_passing_end(result)]
    if evidence is None:
        return []
    if evidence.checked.timed_out:
        return ["To count a hang as a failure, put `timeout SECONDS` before the command."]
    return [] if result.ending == "aborted" else _about_failing_start(result, evidence)


def _about_failing_start(result: Bisection, evidence: Trial) -> list[str]:
    """Explain a bisect whose check never passed, where the command itself may be at fault."""
    if evidence.checked.exit_code == NOT_FOUND:
        return ["The shell could not find the command there."]
    said = "So no later turn can be blamed."
    if result.ending == "never_passes":
        said = f"It tried {count(len(result.trials), 'moment')}, back to {evidence.name}."
    return [f"{said} Read the output to see whether the command itself is wrong."]


def _about_culprit(result: Bisection, culprit: Point) -> list[str]:
    """Describe what broke the check: the prompt and steps of a turn, or an operation to redo."""
    if result.operation:
        return [f"To take it back: turnback redo --operation {result.operation.number}"]
    if result.turn_to_blame is None:
        return ["No session's tool call is known to have made that change."]
    turn = result.turn_to_blame.owned.turn
    lines = [f"❯ {one_line(turn.prompt, 76)}"]
    for number, call in culprit.calls:
        target = call.target.removeprefix(f"{turn.original.home}/")
        lines.append(one_line(f"Step {number}: {call.name} {target}", 78))
    if len(culprit.calls) > 1:
        lines.append("They ran at the same time, so their changes cannot be told apart.")
    return lines


def without_the_step(result: Bisection) -> str:
    """Say whether today's files pass without the step to blame. Empty if no one step is."""
    if not result.step:
        return ""
    if result.today is None:
        return f"Today's files were not checked without it. {result.today_unchecked}"
    said = {
        "pass": "Today's files pass without it.",
        "fail": "Today's files still fail without it: later work needs it, or broke more.",
    }.get(result.today.verdict, "Today's files without it gave no verdict.")
    if result.conflicts:
        said += (
            f" For that check, later edits to its lines in {some(list(result.conflicts))} were "
            "left out too."
        )
    return said


def _about_passing_end(result: Bisection) -> str:
    """Explain a bisect that had nothing to find, since the check passes at its last moment."""
    if result.last_pass and result.last_pass.at == "today":
        return "So there is no break to find."
    if result.today and result.today.verdict == "pass":
        return "Today's files pass too, so there is no break to find."
    return "So there is no break to find up to there."


def _why_no_verdict(trial: Trial) -> str:
    """Say why a check neither passed nor failed, as a clause for "The bisect stopped, since"."""
    checked, status = trial.checked, trial.checked.exit_code
    if not checked.is_verdict:
        return "the command ran out of time" if checked.timed_out else "the setup command failed"
    how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
    return f"the command {how}"
