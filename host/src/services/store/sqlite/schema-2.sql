CREATE TABLE sealing_key (value BLOB NOT NULL) STRICT;
INSERT INTO sealing_key VALUES (randomblob(32));

-- A token gains an identity that outlasts its secret.
UPDATE tokens SET token = json_set(token, '$.id', lower(hex(randomblob(8))));

-- Whatever schema 1 holds is the operator's.
CREATE TEMPORARY VIEW operator (mandate) AS SELECT
    '{"actor":"operator","reach":{"projects":null,"actions":null},"restsOn":[],"origin":null}';

CREATE TABLE sessions (id TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;
INSERT INTO sessions
SELECT session, json_object('owner', json(mandate), 'lineage', json_object('root', root, 'depth', depth))
FROM lineage, operator;
DROP TABLE lineage;

-- Keys gain a space. The operator's is the empty one.
DROP TRIGGER key_added;
DROP TRIGGER key_removed;
ALTER TABLE keys RENAME TO keys_without_space;
CREATE TABLE keys (
    family TEXT NOT NULL,
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (family, space, key)
) STRICT, WITHOUT ROWID;
INSERT INTO keys SELECT family, '', key, value FROM keys_without_space;
DROP TABLE keys_without_space;
CREATE TRIGGER key_added AFTER INSERT ON keys BEGIN
    INSERT INTO usage VALUES (new.family, 32 + octet_length(new.key) + length(new.value))
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER key_removed AFTER DELETE ON keys BEGIN
    UPDATE usage SET bytes = bytes - 32 - octet_length(old.key) - length(old.value) WHERE family = old.family;
END;

-- A wake-up gains an authority, which takes in its projects and its origin.
CREATE TEMPORARY TRIGGER wakeup_rewritten AFTER UPDATE OF wakeup ON wakeups BEGIN
    UPDATE usage SET bytes = bytes + octet_length(new.wakeup) - octet_length(old.wakeup) WHERE family = old.family;
END;
UPDATE wakeups SET wakeup = json_remove(
    json_set(wakeup, '$.context.authority', json_object(
        'mandate', json_set((SELECT mandate FROM operator), '$.origin', wakeup ->> '$.context.origin'),
        'projects', wakeup -> '$.context.projects'
    )),
    '$.context.projects', '$.context.origin'
) WHERE json_valid(wakeup);
DROP TRIGGER wakeup_rewritten;
DROP VIEW operator;

-- The bound tokens of its authority, as a JSON list, or null if there are none.
ALTER TABLE wakeups ADD COLUMN rests_on TEXT;
CREATE INDEX wakeups_by_token ON wakeups (rests_on) WHERE rests_on IS NOT NULL;

-- Each claim has a higher fencing number than any before it.
CREATE TABLE leases (
    fence INTEGER PRIMARY KEY AUTOINCREMENT,
    family TEXT NOT NULL,
    name TEXT NOT NULL,
    holder TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    UNIQUE (family, name)
) STRICT;

-- Sessions that are being deleted. Nothing opens one, and a row goes once OpenCode has lost it.
CREATE TABLE deletions (session TEXT PRIMARY KEY) STRICT;

-- What each model call used. A row outlasts its session. `top` is the session that it worked for.
CREATE TABLE steps (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    top TEXT NOT NULL,
    place TEXT NOT NULL,
    label TEXT,
    model TEXT NOT NULL,
    at INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost REAL NOT NULL
) STRICT;
CREATE INDEX steps_by_session ON steps (session);
CREATE INDEX steps_by_top ON steps (top);
CREATE INDEX steps_by_place ON steps (place, at);
