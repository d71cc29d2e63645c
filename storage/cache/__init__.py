"""SQLite metadata and search index. Disposable: everything here can be read again."""
