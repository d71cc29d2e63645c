"""The only importer of claude_agent_sdk. Importing it takes a second, so callers do it late."""
