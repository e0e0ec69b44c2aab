-- If the key is encrypted, so is every secret. Plain bytes remain in the files until they are erased.
ALTER TABLE sealing_key ADD COLUMN is_encrypted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sealing_key ADD COLUMN has_plain_remains INTEGER NOT NULL DEFAULT 0;

CREATE TABLE hooks (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, hook TEXT NOT NULL) STRICT;

-- A request is a repeat if its hook has one with the same sender's id, or with the same digest.
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    hook TEXT NOT NULL,
    sender_id TEXT,
    digest TEXT NOT NULL,
    event TEXT,
    received_at INTEGER NOT NULL,
    state TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    outcome TEXT,
    body TEXT,
    UNIQUE (hook, sender_id),
    UNIQUE (hook, digest)
) STRICT;
CREATE INDEX deliveries_by_state ON deliveries (state, hook);
CREATE INDEX deliveries_by_time ON deliveries (hook, received_at);
CREATE INDEX deliveries_with_body ON deliveries (hook, id) WHERE body IS NOT NULL;
