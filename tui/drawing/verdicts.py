"""A check's result in words."""

from turnback.engine.trials.check import Checked


def verdict(checked: Checked | None) -> str:
    """Word a check's result for a column, such as "✓ pass". Empty if there was no check."""
    if checked is None:
        return ""
    if not checked.is_verdict:
        return "? slow" if checked.timed_out else "? setup"
    return "✓ pass" if checked.passed else "✗ fail"


def verdict_in_full(checked: Checked, fork_point: Checked | None) -> str:
    """Word a check's result with its status and time, and say if it failed before the fork too."""
    if checked.timed_out:
        return f"? stopped at the time limit, after {checked.seconds:.0f} s"
    if not checked.is_verdict:
        return "? not run, since setup failed"
    text = f"{'✓' if checked.passed else '✗'} exit {checked.exit_code} in {checked.seconds:.1f} s"
    if checked.remembered:
        text += ", remembered"
    is_as_before = checked is not fork_point and verdict(checked) == verdict(fork_point)
    if is_as_before and not checked.passed:
        text += ". It failed before the fork too."
    return text


def ending(output: str, lines: int) -> tuple[int, str]:
    """Cut an output to its last `lines` lines. Return how many were left out, and what is left."""
    every = output.rstrip().split("\n")
    return max(0, len(every) - lines), "\n".join(every[-lines:])
