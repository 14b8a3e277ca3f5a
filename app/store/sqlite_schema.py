"""The tables of the SQLite store. Each statement can be run again on a store of any format."""

SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    repo_id INTEGER,
    number INTEGER,
    installation INTEGER,
    repo TEXT,
    signals INTEGER DEFAULT 0,
    epoch INTEGER DEFAULT 0,
    attempts INTEGER DEFAULT 0,
    lease_until REAL DEFAULT 0,
    due_at REAL,
    updated_at REAL,
    spent REAL DEFAULT 0,
    state TEXT DEFAULT 'IDLE',
    closed INTEGER DEFAULT 0,
    awaiting TEXT DEFAULT '',
    mark TEXT DEFAULT '',
    head TEXT DEFAULT '',
    reserved REAL DEFAULT 0,
    PRIMARY KEY (repo_id, number)
);
CREATE INDEX IF NOT EXISTS runs_due ON runs (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS runs_head ON runs (repo_id, head);

CREATE TABLE IF NOT EXISTS deliveries (id TEXT PRIMARY KEY, at REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS requests (
    repo_id, number, id TEXT, request BLOB, PRIMARY KEY (repo_id, number, id)
);
CREATE TABLE IF NOT EXISTS journal (
    repo_id, number, process TEXT, position INTEGER, entry BLOB,
    PRIMARY KEY (repo_id, number, process, position)
);
CREATE TABLE IF NOT EXISTS blobs (
    repo_id, number, name TEXT, value BLOB, PRIMARY KEY (repo_id, number, name)
);
CREATE TABLE IF NOT EXISTS shared (
    repo_id INTEGER, name TEXT, value BLOB, until REAL, PRIMARY KEY (repo_id, name)
);
CREATE TABLE IF NOT EXISTS lessons (
    repo_id INTEGER, id TEXT, lesson BLOB, PRIMARY KEY (repo_id, id)
);
CREATE TABLE IF NOT EXISTS audit (repo_id, number, entry BLOB);
CREATE INDEX IF NOT EXISTS audit_run ON audit (repo_id, number);
CREATE TABLE IF NOT EXISTS days (day TEXT PRIMARY KEY, spent REAL);
CREATE TABLE IF NOT EXISTS sweep (id INTEGER PRIMARY KEY, at REAL);
CREATE TABLE IF NOT EXISTS unswept (id INTEGER PRIMARY KEY, places BLOB);
"""
