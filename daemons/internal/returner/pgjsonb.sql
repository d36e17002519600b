-- The columns that readers of Salt's pgjsonb expect. The lock keeps two masters from making them at once.
SELECT pg_advisory_xact_lock(1112688974, 3);
CREATE TABLE IF NOT EXISTS jids (jid varchar(255) PRIMARY KEY, load jsonb NOT NULL);
CREATE TABLE IF NOT EXISTS salt_returns (
	fun varchar(50) NOT NULL, jid varchar(255) NOT NULL, return jsonb NOT NULL, id varchar(255) NOT NULL,
	success varchar(10) NOT NULL, full_ret jsonb NOT NULL, alter_time timestamptz DEFAULT now()
);
CREATE TABLE IF NOT EXISTS salt_events (
	id bigserial PRIMARY KEY, tag varchar(255) NOT NULL, data jsonb NOT NULL, alter_time timestamptz DEFAULT now(), master_id varchar(255) NOT NULL
);
CREATE INDEX IF NOT EXISTS idx_salt_returns_jid ON salt_returns (jid);
CREATE INDEX IF NOT EXISTS idx_salt_returns_id ON salt_returns (id);
CREATE INDEX IF NOT EXISTS idx_salt_returns_time ON salt_returns (alter_time);
CREATE INDEX IF NOT EXISTS idx_salt_events_tag ON salt_events (tag);
CREATE INDEX IF NOT EXISTS idx_salt_events_time ON salt_events (alter_time);
