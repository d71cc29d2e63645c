"""What a bisect is doing and what it found, in the same words for the app and the command."""

from turnback.engine.trials.bisect_result import Bisection, Trial
from turnback.engine.trials.check import NOT_FOUND
from turnback.storage.strings import one_line, some

MARKS = {"pass": "✓", "fail": "✗", "skip": "?", "abort": "!"}
_PROGRESS_WIDTH = 62  # so that the key which cancels still fits in 80 columns


def progress(result: Bisection, doing: str) -> str:
    if not result.checking:
        return "Bisecting"
    done = len(result.trials)
    what = ", ".join(filter(None, (result.checking[0], doing)))
    return one_line(f"Check {done + 1} of ~{done + result.checks_left}: {what}", _PROGRESS_WIDTH)


def trial_line(trial: Trial) -> str:
    checked = trial.checked
    status = "out of time" if checked.timed_out else f"exit {checked.exit_code}"
    return f"{MARKS[trial.verdict]} {trial.name}  ({status}, {checked.seconds:.1f} s)"


def headline(result: Bisection) -> str:
    evidence, good, bad = result.evidence, result.last_pass, result.first_fail
    if result.ending == "unrecorded":
        return "No moment could be tested: these turns have no snapshots."
    if evidence is None:
        return "No moment could be tested: the command exited with 125 at every one."
    if result.ending == "aborted":
        return f"The bisect stopped, since {_why_no_verdict(evidence)} at {evidence.name}."
    if good is None:
        return f"The check already fails at {evidence.name}."
    if bad is None:
        return f"The check passes at {good.name}."
    if result.ending == "range":
        return f"It broke somewhere after {good.name}, and by {bad.name}."
    if result.by == "agent":
        return f"{bad.name.capitalize()} broke it."
    if result.by == "unsure":
        return f"{bad.name.capitalize()} broke it, or something that was saved while it ran."
    if result.by == "git":
        return f"It broke with what git brought in at {bad.name}."
    if bad.at == "start":
        return f"It broke between turns {good.turn} and {bad.turn}."
    return f"It broke during turn {bad.turn}, outside the agent's tool calls."


def explanation(result: Bisection) -> list[str]:
    """What follows the headline."""
    if result.ending == "unrecorded":
        return ["`turnback hooks install` records future turns."]
    if result.ending == "range":
        return ["The moments between were skipped, so it cannot be narrowed further."]
    if result.ending == "aborted" and result.evidence and result.evidence.checked.timed_out:
        return ["To count a hang as a failure, put `timeout SECONDS` before the command."]
    if result.ending == "start_fails" and result.evidence:
        if result.evidence.checked.exit_code == NOT_FOUND:
            return ["The shell could not find the command there."]
        return ["So no later turn can be blamed. Its output says whether the command is at fault."]
    if result.ending == "end_passes":
        return [_since_the_end(result)]
    if (culprit := result.culprit) is None:
        return []
    if result.by == "unknown":
        return ["No tool call of this session is known to have made that change."]
    turn = result.files.history.turn(culprit.turn)
    lines = [f"❯ {one_line(turn.prompt, 76)}"]
    for number, call in culprit.calls:
        target = call.target.removeprefix(f"{turn.original.home}/")
        lines.append(one_line(f"Step {number}: {call.name} {target}", 78))
    if culprit.calls[1:]:
        lines.append("They ran at the same time, so their changes cannot be told apart.")
    return lines


def without_the_step(result: Bisection) -> str:
    """Empty unless one step is to blame."""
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
            f" That is with later edits to its lines in {some(list(result.conflicts))} gone too."
        )
    return said


def _since_the_end(result: Bisection) -> str:
    if result.today and result.today.verdict == "fail":
        return "Today's files fail, so it broke after that."
    if result.today and result.today.verdict == "pass":
        return "Today's files pass too, so there is no break to find."
    return "So there is no break to find up to there."


def _why_no_verdict(trial: Trial) -> str:
    checked, status = trial.checked, trial.checked.exit_code
    if not checked.is_verdict:
        return "the command ran out of time" if checked.timed_out else "the setup command failed"
    how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
    return f"the command {how}"
