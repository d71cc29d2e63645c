"""Looking after sessions: names, handoffs, exports, transfers and deletion."""
