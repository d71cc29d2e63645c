"""What a scan takes from records outside the conversation: titles, checkpoints, costs, damage."""

from turnback.storage.strings import one_line
from turnback.storage.transcripts.headlines import headline
from turnback.storage.transcripts.nodes import NOWHERE, Scan
from turnback.storage.transcripts.records import DAMAGED, KNOWN, Details, Record, details_of


def note_unchained(scan: Scan, record: Record, data: bytes, span: tuple[int, int]) -> None:
    """Update the scan from a record that is no part of the conversation, as its type requires."""
    match record.type:
        case "file-history-snapshot" | "file-history-delta":
            _note_checkpoint(scan, details_of(data), span)
        case "last-prompt":
            scan.leaf = details_of(data).leaf_uuid or scan.leaf
        case "custom-title" | "ai-title" | "tag":
            _note_label(scan, record, details_of(data))
        case "summary":
            _note_summary(scan, details_of(data))
        case "relocated":
            scan.relocated = details_of(data).relocated_cwd or scan.relocated
        case "pr-link":
            _note_pull_request(scan, details_of(data))
        case "cost-state":
            _note_cost(scan, details_of(data).total_cost)
        case kind if kind == DAMAGED:
            _note_damage(scan, span)
        case kind if kind not in KNOWN:
            name = one_line(kind, 60)
            scan.unknown_types[name] = scan.unknown_types.get(name, 0) + 1


def _note_checkpoint(scan: Scan, details: Details, span: tuple[int, int]) -> None:
    """Remember where a record of Claude's checkpoint lies, under the prompt that it is for."""
    prompt = details.snapshot.message_id if details.snapshot else details.snapshot_message_id
    if prompt:
        scan.checkpoints.setdefault(prompt, []).extend(span)


def _note_label(scan: Scan, record: Record, details: Details) -> None:
    """Take the session's name, its automatic title or its tag from a record. The last one wins."""
    if record.type == "ai-title":
        scan.ai_title = headline(details.ai_title or "")
    elif record.type == "tag":
        scan.tag = one_line(details.tag or "")
    else:
        scan.custom_title = one_line(details.custom_title or "")
        if record.uuid and not scan.forked_at:  # only an offline fork writes a title with a uuid
            scan.forked_at = record.timestamp or ""


def _note_summary(scan: Scan, details: Details) -> None:
    """Keep a title that Claude made for the conversation up to a record, often in another file."""
    if details.leaf_uuid and details.summary:
        scan.summaries[details.leaf_uuid] = headline(details.summary)


def _note_pull_request(scan: Scan, details: Details) -> None:
    """Give a pull request to the node that its record first follows. Claude repeats the record."""
    address = one_line(details.pr_url or "")
    if address and address not in scan.pull_requests and scan.current != NOWHERE:
        scan.pull_requests.add(address)
        scan.nodes[scan.current].pull_requests += (address,)


def _note_damage(scan: Scan, span: tuple[int, int]) -> None:
    """Count a damaged record. One that comes before any node is kept for the first turn to show."""
    scan.damaged += 1
    if scan.current == NOWHERE:
        scan.early_damage += span


def _note_cost(scan: Scan, total: float | None) -> None:
    """Take in the running total of the session's cost that Claude saved.

    The rise since the last total is a node's cost only if no other node was answered meanwhile.
    """
    if total is None:
        return
    if len(scan.unpriced) == 1 and total >= scan.total_cost:
        scan.nodes[scan.unpriced[0]].cost = total - scan.total_cost
    scan.total_cost, scan.unpriced = total, []
