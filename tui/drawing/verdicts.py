"""A check's result in words."""

from turnback.engine.trials.check import Checked

OLD_FAILURE = "It failed before the fork too."


def verdict(checked: Checked) -> str:
    if checked.timed_out:
        return f"? stopped at the time limit, after {checked.seconds:.0f} s"
    if not checked.is_verdict:
        return "? not run, since setup failed"
    told = f"{'✓' if checked.passed else '✗'} exit {checked.exit_code} in {checked.seconds:.1f} s"
    return f"{told}, remembered" if checked.remembered else told


def fails(checked: Checked) -> bool:
    return checked.is_verdict and not checked.passed


def ending(output: str, lines: int) -> tuple[int, str]:
    """How many lines are left out, and the last ones."""
    every = output.rstrip().split("\n")
    return max(0, len(every) - lines), "\n".join(every[-lines:])
