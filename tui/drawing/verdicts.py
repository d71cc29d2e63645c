"""A check's result in words."""

from turnback.engine.trials.check import Checked


def verdict(checked: Checked | None) -> str:
    if checked is None:
        return ""
    if not checked.is_verdict:
        return "? slow" if checked.timed_out else "? setup"
    return "✓ pass" if checked.passed else "✗ fail"


def verdict_in_full(checked: Checked, fork_point: Checked | None) -> str:
    if checked.timed_out:
        return f"? stopped at the time limit, after {checked.seconds:.0f} s"
    if not checked.is_verdict:
        return "? not run, since setup failed"
    told = f"{'✓' if checked.passed else '✗'} exit {checked.exit_code} in {checked.seconds:.1f} s"
    told += ", remembered" if checked.remembered else ""
    is_old = checked is not fork_point and verdict(checked) == verdict(fork_point)
    return f"{told}. It failed before the fork too." if is_old and not checked.passed else told


def ending(output: str, lines: int) -> tuple[int, str]:
    """How many lines are left out, and the last ones."""
    every = output.rstrip().split("\n")
    return max(0, len(every) - lines), "\n".join(every[-lines:])
