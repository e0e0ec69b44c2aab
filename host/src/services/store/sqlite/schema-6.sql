CREATE TABLE tickets (digest TEXT PRIMARY KEY, owner TEXT NOT NULL, expires_at INTEGER NOT NULL, sealed TEXT NOT NULL) STRICT;
CREATE INDEX tickets_by_owner ON tickets (owner, expires_at);
CREATE INDEX tickets_by_expiry ON tickets (expires_at);
