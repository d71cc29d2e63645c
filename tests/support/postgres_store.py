"""A `SessionStore` that keeps each entry as jsonb, in the database named by `DSN`."""

import json

import asyncpg

DSN = None
_AT = "project = $1 AND session = $2"


async def query(sql, *values):
    connection = await asyncpg.connect(DSN)
    try:
        return [row[0] for row in await connection.fetch(sql, *values)]
    finally:
        await connection.close()


async def store():
    await query(
        """CREATE TABLE IF NOT EXISTS entries (
        id bigserial, project text, session text, subpath text, entry jsonb)"""
    )
    return _Store()


class _Store:
    async def append(self, key, entries):
        await query(
            """INSERT INTO entries (project, session, subpath, entry)
            SELECT $1, $2, $3, jsonb_array_elements($4::jsonb)""",
            *_place(key),
            json.dumps(entries),
        )

    async def load(self, key):
        sql = f"SELECT entry FROM entries WHERE {_AT} AND subpath = $3 ORDER BY id"
        return list(map(json.loads, await query(sql, *_place(key)))) or None

    async def list_subkeys(self, key):
        sql = f"SELECT DISTINCT subpath FROM entries WHERE {_AT} AND subpath <> ''"
        return await query(sql, *_place(key)[:2])


def _place(key):
    return key["project_key"], key["session_id"], key.get("subpath", "")
