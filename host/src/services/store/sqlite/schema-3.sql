CREATE TABLE users (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, user TEXT NOT NULL) STRICT;

-- What a list shows of each user's session, so that it starts no runtime. Personal scope is ''.
CREATE TABLE user_sessions (
    id TEXT PRIMARY KEY,
    user TEXT NOT NULL,
    project TEXT NOT NULL,
    updated_at INTEGER NOT NULL,
    is_archived INTEGER NOT NULL,
    session TEXT NOT NULL
) STRICT;
CREATE INDEX user_sessions_by_time ON user_sessions (user, project, updated_at);

-- What the relay has passed on. The day is the server's.
CREATE TABLE relayed (
    user TEXT NOT NULL,
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (user, day, model)
) STRICT;

-- Each user has a family's quota to themselves. The operator's and the shared spaces count under ''.
-- A user's spaces begin with `user:` and the 16 characters of their id.
DROP TRIGGER key_added;
DROP TRIGGER key_removed;
DROP TRIGGER wakeup_added;
DROP TRIGGER wakeup_removed;
ALTER TABLE keys ADD COLUMN user TEXT AS (iif(space LIKE 'user:%', substr(space, 6, 16), ''));
ALTER TABLE wakeups ADD COLUMN user TEXT NOT NULL DEFAULT '';

ALTER TABLE usage RENAME TO usage_without_user;
CREATE TABLE usage (
    family TEXT NOT NULL,
    user TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (family, user)
) STRICT;
INSERT INTO usage SELECT family, '', bytes FROM usage_without_user;
DROP TABLE usage_without_user;

CREATE TRIGGER key_added AFTER INSERT ON keys BEGIN
    INSERT INTO usage VALUES (new.family, new.user, 32 + octet_length(new.key) + length(new.value))
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER key_removed AFTER DELETE ON keys BEGIN
    UPDATE usage SET bytes = bytes - 32 - octet_length(old.key) - length(old.value)
    WHERE family = old.family AND user = old.user;
END;
CREATE TRIGGER wakeup_added AFTER INSERT ON wakeups BEGIN
    INSERT INTO usage VALUES (new.family, new.user, 32 + octet_length(new.name) + octet_length(new.wakeup))
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER wakeup_removed AFTER DELETE ON wakeups BEGIN
    UPDATE usage SET bytes = bytes - 32 - octet_length(old.name) - octet_length(old.wakeup)
    WHERE family = old.family AND user = old.user;
END;
