-- Format 1. Ids are bytea, so that they hold any bytes and sort by them. A bigint
-- time is microseconds since 1970, and load, minions and value are msgpack.

CREATE TABLE brine_cluster (
	one boolean PRIMARY KEY DEFAULT true CHECK (one),
	format integer NOT NULL,
	serial bigint NOT NULL DEFAULT 0,  -- of the outbox's last row
	version bigint NOT NULL DEFAULT 0, -- rises when an accepted key or the salt changes
	salt uuid NOT NULL DEFAULT gen_random_uuid(), -- with root, gives the shared key
	owed boolean NOT NULL DEFAULT false, -- an accepted key has gone since the salt changed
	root bytea                         -- a secret, encrypted to the masters' key
) WITH (fillfactor = 10);
INSERT INTO brine_cluster (format) VALUES (1);

CREATE TABLE brine_outbox (
	serial bigint PRIMARY KEY,
	stored timestamptz NOT NULL DEFAULT clock_timestamp(),
	origin text, -- the master whose events these are, or null for a job
	body bytea NOT NULL
);

CREATE UNLOGGED TABLE brine_presence (
	master text PRIMARY KEY,
	stored timestamptz NOT NULL,
	body bytea NOT NULL
);

CREATE TABLE brine_keys (
	id bytea NOT NULL,
	state text NOT NULL CHECK (state IN ('minions', 'minions_pre', 'minions_rejected', 'minions_denied')),
	denied boolean GENERATED ALWAYS AS (state = 'minions_denied') STORED,
	pem bytea NOT NULL,
	PRIMARY KEY (id, denied)
);
CREATE FUNCTION brine_key_gone() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	UPDATE brine_cluster SET version = version + 1, owed = true;
	NOTIFY brine;
	RETURN NULL;
END $$;
CREATE TRIGGER gone AFTER UPDATE OR DELETE ON brine_keys
	FOR EACH ROW WHEN (OLD.state = 'minions') EXECUTE FUNCTION brine_key_gone();

CREATE TABLE brine_jobs (
	seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	jid bytea NOT NULL UNIQUE,
	stored bigint NOT NULL,
	publisher bytea NOT NULL,
	minions bytea NOT NULL,
	load bytea NOT NULL
);
CREATE INDEX ON brine_jobs (stored);

CREATE TABLE brine_returns (
	jid bytea NOT NULL REFERENCES brine_jobs (jid) ON DELETE CASCADE,
	minion bytea NOT NULL,
	stored bigint NOT NULL,
	load bytea NOT NULL,
	PRIMARY KEY (jid, minion)
);

CREATE TABLE brine_data (
	bank bytea NOT NULL,
	minion bytea NOT NULL,
	updated bigint NOT NULL,
	value bytea NOT NULL,
	PRIMARY KEY (bank, minion)
);

CREATE TABLE brine_tokens (
	hash bytea PRIMARY KEY,
	expires bigint NOT NULL,
	value bytea NOT NULL
);
CREATE INDEX ON brine_tokens (expires);
