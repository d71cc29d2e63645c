"""What a scan takes from records outside the conversation: titles, checkpoints, costs, damage."""

from turnback.storage.text import one_line
from turnback.storage.transcripts.nodes import NOWHERE, Scan
from turnback.storage.transcripts.records import DAMAGED, KNOWN, Record


def note_unchained(scan: Scan, record: Record, start: int, end: int) -> None:
    checkpointed = record.snapshot.message_id if record.snapshot else record.snapshot_message_id
    if record.type not in KNOWN:
        name = one_line(record.type, 60)
        scan.unknown_types[name] = scan.unknown_types.get(name, 0) + 1
    elif checkpointed:
        scan.checkpoints.setdefault(checkpointed, []).extend((start, end))
    elif record.type == "last-prompt" and record.leaf_uuid:
        scan.leaf = record.leaf_uuid
    elif record.type == "custom-title":
        scan.custom_title = one_line(record.custom_title or "")
        if record.uuid and not scan.forked_at:  # only an offline fork writes one with a uuid
            scan.forked_at = record.timestamp or ""
    elif record.type == "ai-title":
        scan.ai_title = one_line(record.ai_title or "")
    elif record.type == "tag":
        scan.tag = one_line(record.tag or "")
    elif record.type == "summary" and record.leaf_uuid and record.summary:
        scan.summaries[record.leaf_uuid] = one_line(record.summary)
    elif record.total_cost is not None:
        # The total is cumulative, so it prices a turn only if that turn alone ran since.
        if len(scan.unpriced) == 1 and record.total_cost >= scan.total_cost:
            scan.nodes[scan.unpriced[0]].cost = record.total_cost - scan.total_cost
        scan.total_cost, scan.unpriced = record.total_cost, []
    elif record.type == DAMAGED:
        scan.damaged += 1
        if scan.current == NOWHERE:
            scan.early_damage += (start, end)
