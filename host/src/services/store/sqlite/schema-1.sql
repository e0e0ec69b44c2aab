CREATE TABLE generation (value INTEGER NOT NULL) STRICT;
INSERT INTO generation VALUES (0);

-- A built-in has a row only once the operator has changed something about it.
CREATE TABLE components (family TEXT PRIMARY KEY, installation TEXT NOT NULL) STRICT;

CREATE TABLE secrets (
    family TEXT NOT NULL,
    name TEXT NOT NULL,
    host TEXT NOT NULL,
    value TEXT NOT NULL,
    in_url INTEGER NOT NULL,
    PRIMARY KEY (family, name)
) STRICT;

CREATE TABLE tokens (name TEXT PRIMARY KEY, token TEXT NOT NULL) STRICT;

-- Sessions that agents created. The root is the nearest ancestor that no agent created.
CREATE TABLE lineage (session TEXT PRIMARY KEY, root TEXT NOT NULL, depth INTEGER NOT NULL) STRICT;

CREATE TABLE keys (
    family TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (family, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE wakeups (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    family TEXT NOT NULL,
    name TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    watches_session INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    wakeup TEXT NOT NULL,
    UNIQUE (family, name)
) STRICT;
CREATE INDEX wakeups_by_time ON wakeups (family, watches_session, due_at);

-- What counts toward a family's quota. Each row costs 32 bytes more, so that empty ones are not free.
-- Rows are replaced by deleting and inserting.
CREATE TABLE usage (family TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
CREATE TRIGGER key_added AFTER INSERT ON keys BEGIN
    INSERT INTO usage VALUES (new.family, 32 + octet_length(new.key) + length(new.value))
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER key_removed AFTER DELETE ON keys BEGIN
    UPDATE usage SET bytes = bytes - 32 - octet_length(old.key) - length(old.value) WHERE family = old.family;
END;
CREATE TRIGGER wakeup_added AFTER INSERT ON wakeups BEGIN
    INSERT INTO usage VALUES (new.family, 32 + octet_length(new.name) + octet_length(new.wakeup))
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER wakeup_removed AFTER DELETE ON wakeups BEGIN
    UPDATE usage SET bytes = bytes - 32 - octet_length(old.name) - octet_length(old.wakeup) WHERE family = old.family;
END;
