"""What a scan takes from records outside the conversation: titles, checkpoints, costs, damage."""

from turnback.storage.strings import one_line
from turnback.storage.transcripts.headlines import headline
from turnback.storage.transcripts.nodes import NOWHERE, Scan
from turnback.storage.transcripts.records import DAMAGED, KNOWN, Record, details_of


def note_unchained(scan: Scan, record: Record, data: bytes, span: tuple[int, int]) -> None:
    kind = record.type
    if kind not in KNOWN:
        name = one_line(kind, 60)
        scan.unknown_types[name] = scan.unknown_types.get(name, 0) + 1
    elif kind in ("file-history-snapshot", "file-history-delta"):
        details = details_of(data)
        prompt = details.snapshot.message_id if details.snapshot else details.snapshot_message_id
        if prompt:
            scan.checkpoints.setdefault(prompt, []).extend(span)
    elif kind == "last-prompt":
        scan.leaf = details_of(data).leaf_uuid or scan.leaf
    elif kind == "custom-title":
        scan.custom_title = one_line(details_of(data).custom_title or "")
        if record.uuid and not scan.forked_at:  # only an offline fork writes one with a uuid
            scan.forked_at = record.timestamp or ""
    elif kind == "ai-title":
        scan.ai_title = headline(details_of(data).ai_title or "")
    elif kind == "relocated":
        scan.relocated = details_of(data).relocated_cwd or scan.relocated
    elif kind == "tag":
        scan.tag = one_line(details_of(data).tag or "")
    elif kind == "summary":
        details = details_of(data)
        if details.leaf_uuid and details.summary:
            scan.summaries[details.leaf_uuid] = headline(details.summary)
    elif kind == "pr-link" and scan.current != NOWHERE:
        # Claude repeats the record, so it goes with the turn that it first follows.
        address = one_line(details_of(data).pr_url or "")
        if address and address not in scan.pull_requests:
            scan.pull_requests.add(address)
            scan.nodes[scan.current].pull_requests += (address,)
    elif kind == "cost-state":
        _price(scan, details_of(data).total_cost)
    elif kind == DAMAGED:
        scan.damaged += 1
        if scan.current == NOWHERE:
            scan.early_damage += span


def _price(scan: Scan, total: float | None) -> None:
    """The total is cumulative, so it prices a turn only if that turn alone ran since."""
    if total is None:
        return
    if len(scan.unpriced) == 1 and total >= scan.total_cost:
        scan.nodes[scan.unpriced[0]].cost = total - scan.total_cost
    scan.total_cost, scan.unpriced = total, []
